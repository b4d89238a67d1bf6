"""Filling a real OpenSearch with a job archive."""

from opensearchpy import helpers

JOB_FIELDS = {"jeditaskid": {"type": "long"}, "jobstatus": {"type": "keyword"}, "hs06sec": {"type": "long"}}


def fill_archive(client, tasks, jobs):
    """`tasks` are (year, taskid, cputime), and `jobs` are (day, taskid, status, hs06sec)."""
    template = {"index_patterns": ["jobs_archive_*"], "mappings": {"properties": JOB_FIELDS}}
    client.indices.put_template(name="jobs", body=template)
    helpers.bulk(
        client, ({"_index": f"tasks_archive_{year}", "_id": task, "cputime": cpu} for year, task, cpu in tasks)
    )
    helpers.bulk(
        client, ({"_index": f"jobs_archive_{day}", **dict(zip(JOB_FIELDS, job, strict=True))} for day, *job in jobs)
    )
    client.indices.refresh(index="*_archive_*")
