"""Names that HTML, JavaScript, a template, LaTeX, mathtext or a URL would each take for code."""

STUDY = "<i>$\\nosuch{$ & 5% #1"
MAPS = "_<u>$\\frac$ {{ 7*7 }} 猫"
VIDEOS = ("<img src=x onerror=alert(1)>", "\"' onclick=alert(2) x='", "<script>a?b#c%20")
