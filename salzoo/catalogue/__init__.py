"""What is registered and what is stored: listing, fetching and clearing."""
