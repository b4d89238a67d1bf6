"""The columns that are read from the production system's database.

Names are in lower case so that SQLAlchemy leaves them unquoted, and Oracle takes them in any case.
"""

from sqlalchemy import BigInteger, Column, DateTime, MetaData, String, Table

DEFT, PANDA = "atlas_deft", "atlas_panda"
WITHOUT_SCHEMAS = {DEFT: None, PANDA: None}
metadata = MetaData()


def _table(schema: str, name: str, numbers: str, texts: str = "", times: str = "") -> Table:
    kinds = ((numbers, BigInteger), (texts, String), (times, DateTime))
    columns = (Column(column, kind) for names, kind in kinds for column in names.split())
    return Table(name, metadata, *columns, schema=schema)


task = _table(
    DEFT,
    "t_production_task",
    numbers="taskid step_id pr_id total_events nfilestobeused",
    texts="taskname campaign subcampaign project phys_group status username primary_input ctag output_formats",
    times="timestamp start_time endtime",
)
request = _table(DEFT, "t_prodmanager_request", "pr_id energy_gev", "description")
step = _table(DEFT, "t_production_step", "step_id step_t_id")
step_template = _table(DEFT, "t_step_template", "step_t_id", "step_name")
task_hashtag = _table(DEFT, "t_ht_to_task", "taskid ht_id")
hashtag = _table(DEFT, "t_hashtag", "ht_id", "hashtag")
parameters = _table(DEFT, "t_task", "taskid", "jedi_task_parameters")
dataset = _table(DEFT, "t_production_dataset", "taskid", "name")
jedi_dataset = _table(PANDA, "jedi_datasets", "jeditaskid masterid nevents neventsused", "datasetname type")
