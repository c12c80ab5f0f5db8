"""Plants a secret in every place where one can enter, and looks where each turns up."""

import argparse
import base64
import json
import tempfile
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from pathlib import Path

from campaign import MANAGERS
from proxy import Fault, start
from trial import Trial

SHAPES = {
    "kubernetes": ["plugin", "token"],
    "yarn": ["plain"],
    "standalone": ["rpc queued", "rest queued"],
}
# Spark takes these from the pod or from a ConfigMap that executors share. docs/kubernetes.md says so.
IN_THE_OPEN = {"kubernetes": {"argument", "template", "sitefile"}}


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


class Planting:
    """A job's secret must reach the job. The submitter's own must not even do that."""

    def __init__(self, trial: Trial, manager: str, files: str) -> None:
        self.trial, self.files = trial, files
        self.jobs: set[str] = set()
        self.own: set[str] = set()
        self.options: list[str] = []
        self.inputs: set[str] = set()
        job = trial.prepare()
        self.in_settings()
        self.in_the_environment()
        self.in_downloads()
        getattr(self, f"on_{manager}")()
        trial.save_settings()
        arguments = ["--password", self.secret("argument")]
        self.words = [*self.options, *job, *arguments]

    def secret(self, place: str, *, is_own: bool = False) -> str:
        (self.own if is_own else self.jobs).add(place)
        return canary(place)

    def set(self, key: str, value: str) -> None:
        self.options += ["--conf", f"{key}={value}"]

    def write(self, name: str, text: str) -> str:
        self.inputs.add(name)
        return self.trial.write(name, text)

    def in_settings(self) -> None:
        secret = self.secret
        self.inputs.add("conf/spark-defaults.conf")
        self.trial.settings["spark.hadoop.fs.s3a.secret.key"] = secret("defaults")
        more = self.write("more.conf", f"spark.ssl.keyStorePassword {secret('properties')}\n")
        self.options += ["--properties-file", more]
        # Not every release reads the defaults beside a properties file.
        self.trial.save_settings()
        with open(more, "a") as file:
            file.write((self.trial.folder / "conf/spark-defaults.conf").read_text())
        self.set("spark.app.password", secret("conf"))
        self.set("spark.app.url", f"jdbc:postgresql://db.invalid/a?password={secret('jdbc')}")
        self.set("spark.app.feed", f"https://me:{secret('login')}@feed.invalid/")
        self.set("spark.app.json", json.dumps({"apiKey": secret("json")}))
        self.set("spark.redaction.regex", "(?i)pincode")
        self.set("spark.app.pincode", secret("pattern"))
        self.set("spark.executorEnv.API_TOKEN", secret("executorenv"))
        self.set("spark.executor.extraJavaOptions", f"-Ddb.password={secret('executoropts')}")
        self.options += ["--driver-java-options", f"-Ddb.password={secret('driveropts')}"]

    def in_the_environment(self) -> None:
        own, env = partial(self.secret, is_own=True), self.trial.env
        env["DB_PASSWORD"], env["SPARK_DB_TOKEN"] = own("variable"), own("sparkvariable")
        env["AWS_SECRET_ACCESS_KEY"] = own("aws")
        env["HTTPS_PROXY"] = f"http://me:{own('proxy')}@127.0.0.1:1"
        # Spark ships this file with the conf folder.
        self.write("conf/spark-env.sh", f"export MY_TOKEN={self.secret('sparkenv')}\n")
        site = (
            f"<property><name>a.password</name><value>{self.secret('sitefile')}</value></property>"
        )
        env.setdefault("HADOOP_CONF_DIR", str(self.trial.folder / "hadoop"))
        self.write("hadoop/hdfs-site.xml", f"<configuration>{site}</configuration>")

    def in_downloads(self) -> None:
        own, host = partial(self.secret, is_own=True), self.files
        self.trial.env["DEFAULT_ARTIFACT_REPOSITORY"] = "http://127.0.0.1:1/"
        self.write("home/.netrc", f"machine 127.0.0.1 login me password {own('netrc')}\n")
        server = f"<id>a</id><username>me</username><password>{own('maven')}</password>"
        settings = f"<settings><servers><server>{server}</server></servers></settings>"
        self.write("home/.m2/settings.xml", settings)
        files = [
            f"http://me:{self.secret('filelogin')}@{host}/a.txt",
            f"http://{host}/b.txt?sig={self.secret('filequery')}",
        ]
        repository = f"http://me:{self.secret('repository')}@{host}/m2"
        self.options += ["--files", ",".join(files), "--repositories", repository]
        self.options += ["--packages", "a:b:1"]

    def on_kubernetes(self) -> None:
        secret, server = self.secret, self.trial.settings["spark.master"].removeprefix("k8s://")
        self.set("spark.kubernetes.driverEnv.DB_PASSWORD", secret("driverenv"))
        self.set("spark.kubernetes.authenticate.driver.oauthToken", secret("drivertoken"))
        if "token" in self.trial.shape:
            self.set("spark.kubernetes.authenticate.submission.oauthToken", secret("oauth"))
        variable = {"name": "DB_TOKEN", "value": secret("template")}
        template = json.dumps({"spec": {"containers": [{"name": "a", "env": [variable]}]}})
        self.set("spark.kubernetes.driver.podTemplateFile", self.write("pod.json", template))
        credential = json.dumps({"status": {"token": secret("plugin", is_own=True)}})
        plugin = {"command": "cat", "args": [self.write("credential", credential)]}
        kubeconfig = {
            "users": [
                {"name": "a", "user": {"exec": plugin}},
                {"name": "b", "user": {"token": secret("kubeconfig", is_own=True)}},
            ],
            "clusters": [{"name": "a", "cluster": {"server": server}}],
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            "current-context": "a",
        }
        self.trial.env["KUBECONFIG"] = self.write("kubeconfig", json.dumps(kubeconfig))

    def on_yarn(self) -> None:
        self.set("spark.yarn.appMasterEnv.DB_PASSWORD", self.secret("masterenv"))
        self.set("spark.hadoop.dfs.encrypt.key.password", self.secret("dfs"))

    def on_standalone(self) -> None:
        token = self.write("token", self.secret("token", is_own=True))
        self.set("spark.ferro.standalone.tokenFile", token)


def canary(place: str) -> str:
    return f"hunter2{place}0x"


def found_in(data: bytes, places: set[str]) -> set[str]:
    """In clear text, or in base64 at any offset."""

    def forms(text: bytes) -> list[bytes]:
        return [text, *(base64.b64encode(text[skip:])[:-4] for skip in range(3))]

    return {at for at in places if any(form in data for form in forms(canary(at).encode()))}


def outputs(trial: Trial, words: list[str]) -> dict[str, bytes]:
    """Of every command that takes a job's settings or names the job, with and without a mistake."""
    cluster = ["--deploy-mode", "cluster"]
    submitted = trial.command("submit", "--verbose", *cluster, *words)
    if submitted.returncode:
        raise SystemExit(submitted.stdout)
    lines = {
        "explain": ["explain", *cluster, *words],
        "explain --json": ["explain", "--json", *cluster, *words],
        "explain, local": ["explain", "--master", "local", *words],
        "an unknown flag": ["submit", f"--db-password={canary('conf')}", *cluster, *words],
        "a setting with no =": ["submit", "--conf", f"spark.a.password {canary('conf')}", *words],
        "a missing package": ["submit", *cluster, *(at.replace("a:b:1", "a:c:1") for at in words)],
        "a missing file": [
            "explain",
            "--master",
            "local",
            *(at.replace(".txt", ".no") for at in words),
        ],
    }
    for line in [
        "status last",
        "status --json last",
        "list",
        "why last",
        "logs last",
        "cache list",
    ]:
        lines[line] = line.split()
    texts = {name: trial.command(*line).stdout for name, line in lines.items()}
    return {name: text.encode() for name, text in (texts | {"submit": submitted.stdout}).items()}


def sweep(trial: Trial, manager: str, files: str) -> list[str]:
    planting = Planting(trial, manager, files)
    everything = planting.jobs | planting.own
    shown = outputs(trial, planting.words)
    exposed, sent = trial.exposed(), trial.sent()
    # A shell quotes the command that died, and an exception quotes what it could not reach.
    quoted = (
        f"java -Da.password={canary('driveropts')} --arg '--password' --arg '{canary('argument')}'"
    )
    trial.end_job(f"no driver for db;password={canary('jdbc')}\nKilled {quoted}")
    for line in ["wait last", "status last", "status --json last", "list --json", "why last"]:
        shown[f"{line}, after the end"] = trial.command(*line.split()).stdout.encode()
    for path in trial.folder.rglob("*"):
        if path.is_file() and (name := str(path.relative_to(trial.folder))) not in planting.inputs:
            shown[f"the file {name}"] = path.read_bytes()
    searches = [(name, data, everything) for name, data in shown.items()]
    hidden = everything - IN_THE_OPEN.get(manager, set())
    searches += [(name, data, hidden) for name, data in exposed.items()]
    searches.append(("what the cluster was sent", sent, planting.own))
    leaks = [f"{sorted(at)} in {name}" for name, data, of in searches if (at := found_in(data, of))]
    if not found_in(sent, {"conf"}):
        leaks.append("the search is blind: it does not find what the job was given")
    trial.proxy.close()
    print(
        f"{manager}: {len(everything)} secrets, {len(searches)} places searched, {len(leaks)} leaks"
    )
    return leaks


def serve_files(folder: Path) -> str:
    """Two files and a Maven repository. Gives the address."""
    jar = BytesIO()
    zipfile.ZipFile(jar, "w").close()
    pom = b"<project><groupId>a</groupId><artifactId>b</artifactId><version>1</version></project>"
    (folder / "m2/a/b/1").mkdir(parents=True)
    files = {
        "a.txt": b"",
        "b.txt": b"",
        "m2/a/b/1/b-1.pom": pom,
        "m2/a/b/1/b-1.jar": jar.getvalue(),
    }
    for name, data in files.items():
        (folder / name).write_bytes(data)
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=str(folder)))
    start(server.serve_forever)
    return f"127.0.0.1:{server.server_port}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manager", choices=MANAGERS)
    parser.add_argument("ferro", type=lambda path: Path(path).resolve(), help="the binary")
    options, leaks = parser.parse_args(), []
    with tempfile.TemporaryDirectory(prefix="ferro-faults-") as root:
        files = serve_files(Path(root) / "files")
        for shape in SHAPES[options.manager]:
            trial = MANAGERS[options.manager](options.ferro, Path(root), shape, Fault())
            leaks += sweep(trial, options.manager, files)
    raise SystemExit("\n".join(leaks) or None)


if __name__ == "__main__":
    main()
