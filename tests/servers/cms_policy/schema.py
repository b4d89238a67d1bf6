"""Rucio's generic schema, narrowed by the rules that CMSRucioPolicy sets for names."""

from rucio.common.schema import generic

_CONTAINER = r"/[\w-]{1,99}/[\w.-]{1,199}/[A-Z\d-]{1,99}"
_NAME_OF_TYPE = {
    "CONTAINER": f"^{_CONTAINER}$",
    "DATASET": rf"^{_CONTAINER}#[\w.-]{{1,100}}$",
    "FILE": r"^/store/[A-Za-z\d][\w./-]{1,493}$",
}


def _having(**patterns):
    return {"properties": {key: {"pattern": pattern} for key, pattern in patterns.items()}}


RSE = {"type": "string", "pattern": r"^\w+$"}  # The names of CMS's sites have small letters.
NAME_LENGTH = 501
NAME = R_NAME = {"type": "string", "pattern": "|".join(_NAME_OF_TYPE.values())}
DID = generic.DID | {
    "required": ["scope", "name", "type"],
    "allOf": [
        *({"if": _having(type=kind), "then": _having(name=name)} for kind, name in _NAME_OF_TYPE.items()),
        {"if": _having(type="FILE", scope=r"^user\."), "then": _having(name="^/store/user/rucio/")},
        {"if": _having(name="^/store/user"), "then": _having(scope=r"^user\.")},
    ],
}
# What is attached exists already, so it needs no type.
ATTACHMENT = generic.ATTACHMENT | {"properties": generic.ATTACHMENT["properties"] | {"dids": generic.R_DIDS}}
SCHEMAS = {"rse": RSE, "attachment": ATTACHMENT, "did": DID, "dids": {"type": "array", "items": DID}}
