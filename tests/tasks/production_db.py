"""A production database to read from, defined apart from the product's own idea of it."""

from sqlalchemy import create_engine, text

COLUMNS = {
    "t_production_task": "taskid numeric(12) primary key, taskname text, campaign text, subcampaign text, project text,"
    " phys_group text, status text, step_id numeric(12), pr_id numeric(12), timestamp timestamp, start_time timestamp,"
    " endtime timestamp, username text, total_events numeric(18), total_req_events numeric(18), primary_input text,"
    " ctag text, output_formats text, nfilestobeused numeric(10)",
    "t_prodmanager_request": "pr_id numeric(12) primary key, description text, energy_gev numeric(12)",
    "t_production_step": "step_id numeric(12) primary key, step_t_id numeric(12)",
    "t_step_template": "step_t_id numeric(12) primary key, step_name text",
    "t_ht_to_task": "taskid numeric(12), ht_id numeric(12), primary key (taskid, ht_id)",
    "t_hashtag": "ht_id numeric(12) primary key, hashtag text",
    "t_task": "taskid numeric(12) primary key, jedi_task_parameters text",
    "t_production_dataset": "name text primary key, taskid numeric(12)",
    "jedi_datasets": "jeditaskid numeric(12), datasetname text, type text, masterid numeric(12), nevents numeric(18),"
    " neventsused numeric(18)",
}


class ProductionDb:
    def __init__(self, url):
        self.url, self._engine = url, create_engine(url)
        self._has_schemas = not url.startswith("sqlite")
        if self._has_schemas:
            self.run("CREATE SCHEMA ATLAS_DEFT; CREATE SCHEMA ATLAS_PANDA")
        for table, columns in COLUMNS.items():
            self.run(f"CREATE TABLE {self._name(table)} ({columns})")
        self.run(f"CREATE INDEX by_task ON {self._name('jedi_datasets')} (jeditaskid)")

    def _name(self, table):
        schema = "ATLAS_PANDA." if table == "jedi_datasets" else "ATLAS_DEFT."
        return schema + table if self._has_schemas else table

    def run(self, statement, values=None):
        with self._engine.begin() as connection:
            connection.execute(text(statement), values)
        self._engine.dispose()

    def insert(self, table, *rows):
        names = sorted({name for row in rows for name in row})
        if rows:
            self.run(
                f"INSERT INTO {self._name(table)} ({', '.join(names)}) VALUES (:{', :'.join(names)})",
                [dict.fromkeys(names) | row for row in rows],
            )

    def add_task(self, taskid, outputs=(), timestamp="2024-03-05 12:00:00", **columns):
        self.insert("t_production_task", {"taskid": taskid, "timestamp": timestamp, **columns})
        self.insert("jedi_datasets", *({"jeditaskid": taskid, "datasetname": n, "type": "output"} for n in outputs))
        self.insert("t_production_dataset", *({"taskid": taskid, "name": name} for name in outputs))
