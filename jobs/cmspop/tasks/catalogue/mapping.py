"""The definition of the two indices."""

from cmspop.tasks.documents import FORMAT_VERSION, OUTPUT, TASK, UPDATE_REQUIRED, WAITING_FOR, Fields

PIECE_LENGTH = 3
_KEYWORD = {"type": "keyword", "ignore_above": 2048}
_WITH_KEYWORD = {"fields": {"keyword": _KEYWORD}}
_PIECES = {"type": "text", "analyzer": "pieces", "norms": False}
_NAME_FORMS = {"keyword": _KEYWORD, "fields": {"type": "text", "analyzer": "dsname_fields"}}
# Users type these into a task's parameters. One beyond its type's range must not fail the whole day for ever.
_AS_TYPED = {"ignore_malformed": True}

_FIELDS: dict[str, Fields] = {
    "taskid pr_id": {"type": "integer", **_WITH_KEYWORD},
    "run_number": {"type": "integer", **_WITH_KEYWORD, **_AS_TYPED},
    "step_id chain_id chain_data energy_gev n_files_to_be_used": {"type": "integer"},
    "core_count n_files_per_job": {"type": "short", **_AS_TYPED},
    "n_events_per_job processed_events requested_events total_events input_events": {"type": "long"},
    "input_bytes primary_input_events bytes events hs06 toths06 toths06_failed toths06_finished": {"type": "long"},
    "cross_section gen_filt_eff k_factor": {"type": "double"},
    "task_timestamp start_time end_time": {
        "type": "date",
        "format": "dd-MM-yyyy HH:mm:ss||strict_date_optional_time||epoch_millis",
    },
    f"primary_input_deleted deleted {UPDATE_REQUIRED}": {"type": "boolean"},
    "architecture conditions_tags geometry_version ticket_id trans_home trans_path trans_uses trigger_config": _KEYWORD,
    f"ctag hashtag_list output_formats phys_category status user_name vo {WAITING_FOR}": _KEYWORD,
    "data_format cross_section_ref me_pdf process_group": _KEYWORD,
    "campaign subcampaign phys_group project step_name": {"type": "text", **_WITH_KEYWORD},
    "description": {"type": "text", "fields": {"pieces": _PIECES}},
    "primary_input": {"type": "text", "analyzer": "dsname", "fields": _NAME_FORMS},
    "taskname datasetname": {"type": "text", "analyzer": "dsname", "fields": {**_NAME_FORMS, "pieces": _PIECES}},
    "relation": {"type": "join", "relations": {TASK: OUTPUT}},
}
PROPERTIES = {name: definition for names, definition in _FIELDS.items() for name in names.split()}

_TOKENIZERS = {
    "dsname": {"type": "char_group", "tokenize_on_chars": ["whitespace", ".", ":", "/", "_"]},
    "dsname_fields": {"type": "char_group", "tokenize_on_chars": ["whitespace", ".", ":", "/"]},
    # Every run of three characters. Searched as a phrase, these find any part of a name.
    "pieces": {"type": "ngram", "min_gram": PIECE_LENGTH, "max_gram": PIECE_LENGTH},
}

INDEX_DEFINITION = {
    "settings": {
        "number_of_shards": 4,
        "auto_expand_replicas": "0-1",
        "analysis": {
            "tokenizer": _TOKENIZERS,
            "analyzer": {name: {"tokenizer": name, "filter": ["lowercase"]} for name in _TOKENIZERS},
        },
    },
    "mappings": {"_meta": {"cmspop_format": FORMAT_VERSION}, "dynamic": "strict", "properties": PROPERTIES},
}
