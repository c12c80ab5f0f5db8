"""Runs tasks with Airflow's own SparkSubmitHook or Luigi's own SparkSubmitTask.

Each argument is a task in JSON, and each gets a line `TASK {...}` with its error, id and status:

- `app`, and `connection` and `hook`: what Airflow is given.
- `poll`: after the submit, follow the job as the operator does.
- `kill`: cancel the task, once the cluster has the job (`true`) or the named file exists.
- `luigi`: the attributes of a Luigi task, in place of all those.
"""

import json
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

os.environ["AIRFLOW_HOME"] = str(Path("airflow").absolute())
os.environ["AIRFLOW__KUBERNETES_EXECUTOR__IN_CLUSTER"] = "false"
# The hook sleeps up to 20 seconds between its questions.
sleep = time.sleep
time.sleep = lambda seconds: sleep(min(seconds, 0.2))


def until(condition):
    deadline = time.monotonic() + 300
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        sleep(0.05)
    return found


def job_id(hook):
    return hook._yarn_application_id or hook._kubernetes_driver_pod or hook._driver_id


def poll(hook):
    if hook._is_kubernetes:
        return hook._poll_k8s_driver_via_api()
    if hook._is_yarn:
        hook._start_yarn_application_status_tracking(job_id(hook))
        return hook.query_yarn_application_status(job_id(hook))
    hook._start_driver_status_tracking()
    return hook._driver_status


def run_airflow(task, result):
    from airflow.providers.apache.spark.hooks.spark_submit import SparkSubmitHook

    os.environ["AIRFLOW_CONN_LAB"] = json.dumps({"conn_type": "spark", **task["connection"]})
    hook = SparkSubmitHook(conn_id="lab", **task["hook"])
    assert hook._connection["master"] == task["connection"]["host"]

    def execute():
        hook.submit(task["app"])
        return poll(hook) if task.get("poll") else None

    def is_ready():
        if task["kill"] is not True:
            return Path(task["kill"]).exists()
        if hook._is_yarn:
            # The id is printed before the cluster has the job.
            return "tracking URL" in str(list(hook._last_submit_log_lines))
        return job_id(hook) and (not task.get("poll") or hook._submit_sp.returncode is not None)

    with ThreadPoolExecutor() as pool:
        running = pool.submit(execute)
        if task.get("kill"):
            until(lambda: running.done() or is_ready())
            hook.on_kill()
        running.exception()
    result.update(id=job_id(hook), spark_id=hook._kubernetes_application_id)
    result["status"] = running.result()


def run_luigi(task, result):
    from luigi.contrib.spark import SparkSubmitTask

    options = task["luigi"].pop("app_options")
    job = type("Job", (SparkSubmitTask,), task["luigi"] | {"app_options": lambda _: options})()
    # Luigi calls this in a process of its own.
    with tempfile.NamedTemporaryFile("r") as url:
        job.set_tracking_url = Path(url.name).write_text
        try:
            job.run()
        finally:
            result["url"] = url.read()


for task in map(json.loads, sys.argv[1:]):
    result = {}
    try:
        (run_luigi if "luigi" in task else run_airflow)(task, result)
    except Exception as error:  # noqa: BLE001
        result["error"] = f"{type(error).__name__}: {error}"
    print("\nTASK", json.dumps(result), flush=True)
