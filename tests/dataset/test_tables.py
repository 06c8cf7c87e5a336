import datetime
import unicodedata

import openpyxl
import pytest

from eventcap.core.errors import EventcapError
from eventcap.core.records import Event, Video
from eventcap.dataset.annotations import read_annotations

HEADER = "video,start,end,caption\n"
CLEAN = """video,start,end,caption,labels,duration
Café,6.5,83.5,"Blend, then set",face|lid,120
Café,90,100,Нанести тушь,,120
007,0,5,Wave,hand,
"""
VIDEOS = {
    "Café": Video("Café", 120, (Event(6.5, 83.5, "Blend, then set", ("face", "lid")), Event(90, 100, "Нанести тушь"))),
    "007": Video("007", None, (Event(0, 5, "Wave", ("hand",)),)),
}


@pytest.fixture
def read(tmp_path):
    def read_text(text, encoding="utf-8"):
        path = tmp_path / "steps.csv"
        path.write_bytes(text.encode(encoding))
        return read_annotations(path).videos

    return read_text


@pytest.fixture
def workbook(tmp_path):
    def save(time_format=None, **sheets):
        book = openpyxl.Workbook()
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
                for cell in sheet[sheet.max_row]:
                    if time_format and isinstance(cell.value, datetime.time):
                        cell.number_format = time_format
        book.save(tmp_path / "steps.xlsx")
        return tmp_path / "steps.xlsx"

    return save


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(read, encoding, line_end):
    assert read(CLEAN.replace("\n", line_end), encoding) == VIDEOS


@pytest.mark.parametrize(
    "text",
    [
        f"""sep=;
My "steps, by video;;;

Video ID;Start (s);End time;Caption;Labels;Duration;Notes
Café.mp4;0:06,5;83,5;Blend, then set;face, lid;2:00;
;;;;;;
# a comment
{unicodedata.normalize("NFD", "CAFÉ.MP4")};00:01:30.000;1:40;Нанести тушь;;;again
Video ID;Start (s);End time;Caption;Labels;Duration;Notes
C:\\clips\\007.mov;0;5 s; Wave ;hand
Total;96,5;188,5;;;
""",
        "\tcaption\tend\tstart\tvideo\tduration\tlabels\n0\tНанести тушь\t100\t90\tCafé\t120\t[]\n"
        "1\tWave\t5\t0\t007\t\t['hand']\n2\tBlend, then set\t83.5\t6.5\tCafé\t120\t['face', 'lid']",
    ],
    ids=["typed", "from pandas"],
)
def test_tables_as_people_save_them(read, text):
    assert read(text) == VIDEOS


@pytest.mark.parametrize(
    ("rows", "ends"),
    [
        ("a;0,5;1,234;x", [1.234]),
        ("a;0;1,234;x", [1.234]),
        ("a;0.5;1.234;x", [1.234]),
        ("a;0,5;1.234,5;x", [1234.5]),
        ("a;0.5;1,234.5;x", [1234.5]),
        ("a;0;1 234;x", [1234]),
        ("a;0.5;1,234;x", None),
        ("a;0,5;1.234;x", None),
        ("a;0;980;x\na;0;1.020;x", None),
    ],
)
def test_a_mark_before_three_digits_is_settled_by_the_other_times(read, rows, ends):
    text = HEADER.replace(",", ";") + rows
    if ends:
        assert [event.end for event in read(text)["a"].events] == ends
    else:
        with pytest.raises(EventcapError, match=r"could be 1\d{3} seconds"):
            read(text)


def test_typed_spellings_of_one_name_label_or_word_are_one(read):
    rows = "one,0,1,cre\u0300me\u00a0brush,LIP\nｏｎｅ,1,2,x,lip\nONE,2,3,y,lip|Lip"
    events = tuple(Event(i, i + 1, text, ("lip",)) for i, text in enumerate(["crème brush", "x", "y"]))
    assert read("video,start,end,caption,labels\n" + rows) == {"one": Video("one", None, events)}


def test_whole_minutes_with_nothing_to_check_them_against_are_pointed_out(read, caplog):
    assert read(HEADER + "a,0:01:00,0:02:00,x")["a"].events == (Event(60, 120, "x"),)
    assert "Excel" in caplog.text


def test_letter_case_tells_youtube_ids_and_videos_of_other_lengths_apart(read):
    assert len(read(HEADER + "xHr8X2Wpmno,0,1,x\nxHr8X2WpmNo,0,1,x")) == 2
    assert len(read("video,start,end,caption,duration\nclip,0,1,x,10\nClip,0,1,x,20")) == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,1,2,x", "no column named video, start, end, caption"),
        ("video,start (ms),end,caption\na,1,2,x", r"no column named start.*'start \(ms\)'"),
        ("video,start,end,text,sentence\na,1,2,x,y", "several columns could be 'caption'"),
        (HEADER, "lists no videos"),
        ("Title\n" + HEADER + "\na,-5,2,x", "row 4: the start is negative"),
        (HEADER + "a,1,,x", "row 2: the end is missing"),
        (HEADER + "a,1,2,x\n,3,4,y", "row 3: the video is missing"),
        (HEADER + "a,23:50,24:10:00,x", "24.2 hours into the video.*Excel"),
        (HEADER + "a,1,2", "caption is empty"),
        (HEADER + "a,soon,2,x", "'soon' is not a time"),
        (HEADER + "#NAME?,1,2,x", "spreadsheet has turned the video"),
        (HEADER + "a,1,2,Blend, then set", "5 cells, and the header 4.*needs quotes"),
        ("video,start,end,caption,labels\na,1,2,x,\na,1,2,Blend, then set,", "row 3.*needs quotes"),
        (HEADER + 'a,1,2,"Blend\na,3,4,Set', "row 2: a quotation mark"),
        (HEADER + "a,10,2,x\na,20,3,y\na,0,4,z", "2 of 3 events end before they start.*swapped"),
        ("video,start,end,caption,labels\na,1,2,open the jar, then pour", "row 2: 'then pour' could be the end"),
        ("video,start,end,caption,labels\na,1,2,stir,hand\na,3,4,stir, gently", "row 3: 'gently' could be the end"),
        ("video, start, end, caption, notes\na, 1, 2, open the jar, then pour", "row 2: 'then pour' could be the end"),
        ("video,start,end,description,action\na,1,2,kitchen,open\na,3,4,kitchen,pour", "may be the video's own"),
        ("movie,start,end,caption\na,1,2,x", "no column named video.*'movie'"),
        ("video,start,end,caption,duration\na,1,2,x,9\na,3,4,x,19", "19 s here and 9 s in row 2"),
        ("video,start,end,caption,duration\na,1,3,x,2\na,3,7,x,4", "each event's length"),
        ("video,start,end,caption,duration\na,130,140,x,120", r"row 2: the start \(130 s\) is past .*\(120 s\)\.$"),
        ("video,start,end,caption,duration\na,01:23:00,01:40:00,x,120", "the start .* past the end.*Excel"),
        ("video,start,end,caption,duration\na,0:00:00,1:40:00,x,120", "the end .* past the end.*Excel"),
    ],
)
def test_errors_name_the_file_the_row_and_the_cause(read, text, cause):
    with pytest.raises(EventcapError, match=rf"steps\.csv.*{cause}"):
        read(text)


def test_a_legacy_encoding_is_not_guessed(read):
    with pytest.raises(EventcapError, match="CSV UTF-8"):
        read(HEADER + "Café,1,2,x", "cp1252")


def test_a_workbook_with_a_title_time_cells_and_a_numeric_id(workbook):
    rows = [
        ["Steps"],
        [None],
        [None, "Video", "Start", "End", "Caption", "Labels"],
        [None, 12.0, datetime.time(0, 0, 6, 500_000), datetime.timedelta(seconds=83.1), "Blend", 3],
        [None, "12.mp4", "1:30", 100, "Set"],
    ]
    events = (Event(6.5, 83.1, "Blend", ("3",)), Event(90, 100, "Set"))
    assert read_annotations(workbook(Notes=[["video"]], Steps=rows)).videos == {"12": Video("12", None, events)}


def test_a_sheet_is_chosen_in_the_path(workbook):
    header = HEADER.split(",")
    path = workbook(Train=[header, ["a", 1, 2, "x"]], Val=[header, ["b", 1, 2, "x"]])
    assert list(read_annotations(f"{path}:Val").videos) == ["b"]
    with pytest.raises(EventcapError, match=r"several sheets.*xlsx:Val"):
        read_annotations(path)
    with pytest.raises(EventcapError, match="no sheet 'Test'"):
        read_annotations(f"{path}:Test")


@pytest.mark.parametrize("duration", [[], [120], [datetime.time(2, 0)]])
def test_minutes_that_excel_took_for_hours(workbook, duration):
    header = HEADER.split(",") + ["duration"] * len(duration)
    path = workbook("h:mm", Steps=[header, ["a", datetime.time(1, 23), datetime.time(1, 40), "x", *duration]])
    with pytest.raises(EventcapError, match=r"row 2.*Excel stores a typed 1:23 as an hour"):
        read_annotations(path)


def test_real_hours_and_minutes_are_read_when_the_duration_confirms_them(workbook):
    rows = [[*HEADER.split(","), "duration"], ["a", datetime.time(1, 23), datetime.time(1, 40), "x", 7200]]
    assert read_annotations(workbook("h:mm", Steps=rows)).videos["a"].events == (Event(4980, 6000, "x"),)


def test_an_id_that_became_a_date_and_a_damaged_workbook(workbook):
    path = workbook(Steps=[HEADER.split(","), [datetime.datetime(2024, 1, 2), 1, 2, "x"]])
    with pytest.raises(EventcapError, match="Format the column as text"):
        read_annotations(path)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(EventcapError, match="not a readable workbook"):
        read_annotations(path)


@pytest.mark.parametrize(
    "rows", ['a,1,2,"stir", hand', "a, 1, 2, stir, hand", "a,1,2,stir,hand", "a,1,2,stir, hand\nb,1,2,wave,hand"]
)
def test_a_label_after_a_caption_is_read_where_nothing_is_in_doubt(read, rows):
    assert read("video,start,end,caption,labels\n" + rows)["a"].events == (Event(1, 2, "stir", ("hand",)),)


@pytest.mark.parametrize(
    ("files", "ids"),
    [
        (["day1/clip.mp4", "day2/clip.mp4", "day2/other.mp4"], ["day1/clip", "day2/clip", "other"]),
        (["D:\\all\\day1\\clip.mp4", "D:\\all\\day2\\clip.mp4"], ["day1/clip", "day2/clip"]),
        (["a/cam/clip.mp4", "b/cam/clip.mp4", "./A/cam/clip.mp4"], ["a/cam/clip", "b/cam/clip"]),
        (["videos/clip.mp4", "clip.mp4", "/home/videos/clip.mp4"], ["clip"]),
    ],
)
def test_an_id_has_folders_only_where_they_tell_videos_apart(read, files, ids):
    assert list(read(HEADER + "".join(f"{file},1,2,x\n" for file in files))) == ids


def test_a_reversed_row_is_kept(read):
    assert read(HEADER + "a,5,2,x\na,6,7,y")["a"].events == (Event(5, 2, "x"), Event(6, 7, "y"))


def test_quotation_marks_in_a_tab_separated_file_may_be_plain_text(read):
    videos = read(HEADER.replace(",", "\t") + 'a\t1\t2\t"Go" he says')
    assert videos["a"].events == (Event(1, 2, '"Go" he says'),)
