"""The fields of a task that are worked out from its other fields."""

import re

from cmspop.tasks.documents import Fields

_HASHTAGS = {
    "BPhysics": "charmonium jpsi bs bd bminus bplus charm bottom bottomonium b0",
    "BTag": "btagging",
    "Diboson": "diboson zz ww wz wwbb wwll",
    "DrellYan": "drellyan dy",
    "Exotic": "exotic monojet blackhole technicolor randallsundrum wprime zprime magneticmonopole extradimensions"
    " warpeded contactinteraction seesaw",
    "GammaJets": "photon diphoton",
    "Higgs": "whiggs zhiggs mh125 higgs vbf smhiggs bsmhiggs chargedhiggs",
    "Minbias": "minbias",
    "Multijet": "dijet multijet qcd",
    "Performance": "performance",
    "SingleParticle": "singleparticle",
    "SingleTop": "singletop",
    "SUSY": "bino susy pmssm leptosusy rpv mssm",
    "Triboson": "triplegaugecoupling triboson zzw www",
    "TTbar": "ttbar",
    "TTbarX": "ttw ttz ttv ttvv 4top ttww",
    "Upgrade": "upgrad upgrade",
    "Wjets": "w",
    "Zjets": "z",
}
_CATEGORY_OF_HASHTAG = {hashtag: category for category, hashtags in _HASHTAGS.items() for hashtag in hashtags.split()}

_NAME_PATTERNS = {
    "BPhysics": "upsilon",
    "Exotic": "4topci",
    "Higgs": "h125|xhh",
    "Multijet": "jets",
    "SingleTop": "singletop|_wt|_wwbb",
    "SUSY": "tanb",
    "TTbar": "ttbar|_tt_",
    "TTbarX": "ttbb|ttgamma|3top",
    "Wjets": r"_wenu_|(?<![a-z])w(enu|munu|taunu|lnu|qq)?(plus|[\d_])*jets",
    "Zjets": r"(?<![a-z])z(ee|mumu|tautau|nunu|ll|qq)?(plus|[\d_])*jets",
}


def phys_category(hashtags: list[str], taskname: str) -> list[str]:
    if tagged := {_CATEGORY_OF_HASHTAG[hashtag] for hashtag in hashtags if hashtag in _CATEGORY_OF_HASHTAG}:
        return sorted(tagged)
    physics = "".join(taskname.lower().split(".")[2:3])
    named = {category for category, pattern in _NAME_PATTERNS.items() if re.search(pattern, physics)}
    if named & {"Wjets", "Zjets"}:
        named.discard("Multijet")  # Those jets come with a boson.
    return sorted(named) or ["Uncategorized"]


def input_events(task: Fields) -> int | None:
    if task.get("step_name", "").lower() != "evgen":
        counts = (task.get(name, -1) for name in ("requested_events", "primary_input_events"))
        events = min((count for count in counts if count >= 0), default=0)
    elif "n_files_to_be_used" in task:
        events = task["n_files_to_be_used"] * task.get("n_events_per_job", 0) // (task.get("n_files_per_job") or 1)
    else:
        events = task.get("processed_events", 0)
    return events if events > 0 else None
