"""The same two events of the video `clean`, as each tool and data set saves them."""

import json

CLEAN = "video,start,end,caption\nclean,1,3.5,open the jar\nclean,3.5,7,pour the rice\n"
STEPS = [(1.0, 3.5, "open the jar"), (3.5, 7.0, "pour the rice")]


def lines(template, header=""):
    """`template` once for each event."""
    rows = []
    for number, (start, end, text) in enumerate(STEPS, 1):
        times = {"start": start, "end": end, "length": end - start}
        clocks = {f"{name}_clock": f"00:00:{seconds:06.3f}" for name, seconds in times.items()}
        milliseconds = {f"{name}_ms": round(1000 * seconds) for name, seconds in times.items()}
        rows.append(template.format(number=number, text=text, **times, **clocks, **milliseconds) + "\n")
    return header + "".join(rows)


def label_studio_task(results, video="/data/upload/3/0a1b2c3d-clean.mp4", **data):
    annotations = [{"id": 5, "completed_by": 1, "was_cancelled": False, "ground_truth": False, "result": results}]
    return {"id": 1, "data": {"video": video, **data}, "annotations": annotations, "predictions": []}


def result(number, kind, **value):
    return {"id": f"r{number}", "from_name": kind, "to_name": "video", "type": kind, "value": value}


REGIONS = [{"start": start, "end": end, "channel": 0, "labels": [text]} for start, end, text in STEPS]
SOUND_RESULTS = [result(number, "labels", **region) for number, region in enumerate(REGIONS)]
FRAME_RESULTS = [
    result(
        start, "timelinelabels", ranges=[{"start": int(24 * start) + 1, "end": int(24 * end)}], timelinelabels=[text]
    )
    for start, end, text in STEPS
]
BORIS_8 = (
    "Observation id,Observation date,Description,Observation type,Source,Time offset (s),Coding duration,"
    "Media duration (s),FPS (frame/s),Subject,Behavior,Behavioral category,Behavior type,Start (s),Stop (s),"
    "Duration (s),Media file name,Comment start\n"
)
BORIS_7 = (
    "Observation id,Observation date,Description,Media file,Total length,FPS,Subject,Behavior,Behavior type,"
    "Start (s),Stop (s),Duration (s)\n"
)
BORIS_7_ROW = (
    "o1,2026-01-01 10:00:00,kitchen,D:/videos/clean.mp4,8.000,30,cook,{text},STATE,{start:.3f},{end:.3f},{length:.3f}"
)
ELAN_COLUMNS = (
    "Begin Time - hh:mm:ss.ms\tBegin Time - ss.msec\tEnd Time - hh:mm:ss.ms\tEnd Time - ss.msec\tDuration - ss.msec\t"
)
EAF = (
    '<?xml version="1.0" encoding="UTF-8"?>\n<ANNOTATION_DOCUMENT FORMAT="3.0">\n<HEADER TIME_UNITS="milliseconds">\n'
    '<MEDIA_DESCRIPTOR MEDIA_URL="file:///D:/my%20videos/clean.mp4" TIME_ORIGIN="0"/>\n</HEADER>\n<TIME_ORDER>\n'
    + lines(
        '<TIME_SLOT TIME_SLOT_ID="s{number}" TIME_VALUE="{start_ms}"/>'
        '<TIME_SLOT TIME_SLOT_ID="e{number}" TIME_VALUE="{end_ms}"/>'
    )
    + '</TIME_ORDER>\n<TIER TIER_ID="default"/>\n<TIER TIER_ID="steps">\n'
    + lines(
        '<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{number}" TIME_SLOT_REF1="s{number}" '
        'TIME_SLOT_REF2="e{number}"><ANNOTATION_VALUE>{text}</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>'
    )
    + "</TIER>\n</ANNOTATION_DOCUMENT>\n"
)
CHAPTERS = [{"start_time": start, "end_time": end, "title": text} for start, end, text in STEPS]
GOAL_STEPS = [{"start_time": start, "end_time": end, "step_description": text} for start, end, text in STEPS]

DOCUMENTS = {
    "coin.json": {
        "database": {
            "clean": {
                "class": "CookRice",
                "subset": "training",
                "duration": 8.0,
                "start": 0.5,
                "end": 7.5,
                "annotation": [{"id": "1", "segment": [start, end], "label": text} for start, end, text in STEPS],
            }
        }
    },
    "goalstep.json": {
        "videos": [{"video_uid": "clean", "start_time": 0, "end_time": 7, "summary": ["cook"], "segments": GOAL_STEPS}]
    },
    "Rice [clean].info.json": {"id": "clean", "title": "Rice", "duration": 8, "formats": [{}], "chapters": CHAPTERS},
    "clean.info.json": {"id": "xHr8X2Wpmno", "extractor": "youtube", "duration": 8, "chapters": CHAPTERS},
    "studio-sound.json": [label_studio_task(SOUND_RESULTS, "/data/local-files/?d=sound/clean.wav")],
    "studio-frames.json": [label_studio_task(FRAME_RESULTS, fps=24)],
    "studio-min.json": [{"video": "s3://b/clean.mp4", "id": 1, "step": REGIONS, "annotator": 1, "annotation_id": 5}],
    "captioned.json": {
        "video": "clean.mp4",
        "duration": 8,
        "events": [{"start": start, "end": end, "sentence": text, "labels": []} for start, end, text in STEPS],
    },
    "submission.json": {
        "version": "VERSION 1.0",
        "results": {"clean": [{"timestamp": [start, end], "sentence": text} for start, end, text in STEPS]},
    },
}
FILES = {name: json.dumps(document, indent=1) for name, document in DOCUMENTS.items()} | {
    "steps.csv": CLEAN,
    "clean.csv": lines("{start},{end},{text}", "start,end,caption\n"),
    "boris7.csv": lines(BORIS_7_ROW, BORIS_7),
    "boris-renamed.csv": lines(BORIS_7_ROW, BORIS_7.replace("Media file", "video").replace("Duration (s)", "length")),
    "boris8.csv": lines(
        "o1,2026-01-01 10:00:00,kitchen,Media file,player #1:clean.mp4,0.0,6.000,8.000,30.000,cook,{text},Not defined,"
        "STATE,{start:.3f},{end:.3f},{length:.3f},clean.mp4,",
        BORIS_8,
    ),
    "boris7-tabular.csv": lines(
        "{start:.3f},clean.mp4,8.000,30.0,cook,{text},,,START\n{end:.3f},clean.mp4,8.000,30.0,cook,{text},,,STOP",
        "Observation id,o1,,,,,,,\n,,,,,,,,\nDescription,kitchen,,,,,,,\nTime offset (s),0.0,,,,,,,\n,,,,,,,,\n"
        "Time,Media file path,Total length,FPS,Subject,Behavior,Behavioral category,Comment,Status\n",
    ),
    "boris8-tabular.tsv": lines(
        "o1\tkitchen\tplayer #1:clean.mp4\t0.0\t8.0\tcook\t{text}\tSTART\t{start}\tclean.mp4\n"
        "o1\tkitchen\tplayer #1:clean.mp4\t0.0\t8.0\tcook\t{text}\tSTOP\t{end}\tclean.mp4",
        "Observation id\tDescription\tSource\tTime offset (s)\tMedia duration (s)\tSubject\tBehavior\tBehavior type\t"
        "Time\tMedia file name\n",
    ),
    "epic.csv": lines(
        "clean_{number},P01,clean,{start_clock},{start_clock},{end_clock},60,210,{text},open,3,jar,7,['jar'],[7]",
        "narration_id,participant_id,video_id,narration_timestamp,start_timestamp,stop_timestamp,start_frame,"
        "stop_frame,narration,verb,verb_class,noun,noun_class,all_nouns,all_noun_classes\n",
    ),
    "elan-columns.txt": lines(
        "{start_clock}\t{start}\t{end_clock}\t{end}\t{length}\t{text}\tclean.eaf", ELAN_COLUMNS + "steps\tFile\n"
    ),
    "elan-msec.csv": lines(
        '{start_ms},{end_ms},"{text}"',
        '"#file:///videos/clean.mp4 -- offset: 0"\n\n"Begin Time - msec","End Time - msec","default"\n',
    ),
    "clean.txt": lines("steps\t\t{start_clock}\t{start}\t{end_clock}\t{end}\t{length_clock}\t{length}\t{text}"),
    "elan-rows.txt": lines("steps\t07\t{start_ms}\t{end_ms}\t{text}\tclean.eaf\t/home/me/clean.eaf"),
    "elan-rows.csv": lines('"steps","",{start},{end},{length},"{text}"', '"#clean.eaf"\n'),
    "session.eaf": EAF,
    "studio.csv": "annotation_id,annotator,id,lead_time,step,video\n"
    + '5,1,1,9.5,"{}",/data/upload/3/0a1b2c3d-clean.mp4\n'.format(json.dumps(REGIONS).replace('"', '""')),
    "clean.labels.txt": lines("{start:.6f}\t{end:.6f}\t{text}\n\\\t100.000000\t900.000000"),
    "clean.srt": lines("{number}\n{start_clock} --> {end_clock}\n<i>{text}</i>\n").replace(".", ","),
    "clean.en-GB.vtt": lines(
        "NOTE checked\ntwice\n\nstep {number}\n{start_clock} --> {end_clock} align:start\n<v Cook>{text}\n",
        "WEBVTT - steps\n\nSTYLE\n::cue { color: red }\n\n",
    ),
    "clean.chapters.txt": "Live every day at 8:30\n\n0:01 open the jar\n0:03.5 - pour the rice\n0:07\n\nThanks!\n",
    "printed.txt": "clean.mp4\n   start      end score  step\n" + lines("  0:0{start}   0:0{end}  0.83  {text}"),
}
