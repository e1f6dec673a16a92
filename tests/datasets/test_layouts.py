import pytest

import salzoo


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("hevc-eye", "video_database.mat"),
        ("muvfet", "raw_videos"),
        ("ledov", "Data.mat"),
        ("diem", "event_data"),
        ("dhf1k", "exportdata_train"),
        ("hollywood2", "training/"),
        ("ucf-sports", "fixation/"),
    ],
)
def test_a_wrong_folder_is_told_the_layout(tmp_path, name, expected):
    with pytest.raises(salzoo.SalzooError, match=f"{name}.*{expected}"):
        salzoo.load_dataset(name, data=tmp_path)
