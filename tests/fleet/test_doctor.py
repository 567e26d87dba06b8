"""`doctor`, and brokers behind TLS."""

import shutil
import signal
import subprocess

import pytest

from tests.fleet.support import as_version
from tests.support.sandbox import KEY, Running, free_port, until


def findings(fanfold, *arguments, code, **options):
    done = fanfold("doctor", "--json", *arguments, code=code, **options)
    assert done.json["ok"] == (code == 0)
    assert KEY not in done.out
    return done.json["findings"]


def problems(found, level="failure"):
    return {finding["subject"]: finding["text"] for finding in found if finding["level"] == level}


def test_without_a_cluster_it_checks_this_machine(fanfold, server):
    assert "ok    model local" in fanfold("doctor").out
    fanfold.use(server, more='[roles]\nreviewer = "locl"')
    failed = problems(findings(fanfold, code=1, env={"TEST_KEY": ""}))
    assert ("$TEST_KEY" in failed.pop("model local"), "Did you mean local?" in failed.pop("model locl")) == (True, True)
    assert not failed
    fanfold.write("fanfold.toml", "modle = 'x'")
    failed = problems(findings(fanfold, "--broker", f"redis://:hush-hush@127.0.0.1:{free_port()}/0", code=1))
    assert (sorted(failed), "hush" in failed["broker"], server.total) == (["broker", "settings"], False, 0)


def test_it_asks_each_worker_what_it_sees_and_lacks(fanfold, server, broker):
    where = ("--broker-file", fanfold.write("url", f"{broker.url}\n"))
    assert list(problems(findings(fanfold, *where, code=1))) == ["workers"]
    assert "No worker" in fanfold("healthcheck", "worker", *where, code=1).out
    keyless = fanfold.worker(broker, env={"TEST_KEY": ""})
    assert "$TEST_KEY" in keyless.err
    until(lambda: broker.listening() == 1)
    assert list(problems(findings(fanfold, *where, code=1))) == ["model local"]

    (fanfold.scratch / "mount").symlink_to(fanfold.root)
    fanfold.worker(broker, "--project", "mount", cwd=fanfold.scratch)
    (fanfold.scratch / "other").mkdir()
    stranger = fanfold.worker(broker, cwd=fanfold.scratch / "other")
    until(lambda: broker.listening() == 3)
    warned = problems(findings(fanfold, *where, code=0, env={"TEST_KEY": ""}), "warning")
    assert f"-{keyless.process.pid}-" in warned["model local"]
    assert any(f"-{stranger.process.pid}-" in name and "--project" in text for name, text in warned.items())

    broker.do("CONFIG SET", "maxmemory-policy", "allkeys-lru")
    failed = problems(findings(fanfold, *where, code=1, env=as_version(fanfold, "99.0.0")))
    assert "noeviction" in failed.pop("eviction")
    assert ["this is 99.0.0" in text for text in failed.values()] == [True, True]
    assert broker.password.encode() not in fanfold.evidence()


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_a_broker_behind_tls_is_verified_and_carries_a_run(fanfold):
    key, certificate, port = fanfold.scratch / "key.pem", fanfold.scratch / "certificate.pem", free_port()
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate, *subject]
    subprocess.run(make, check=True, capture_output=True)
    tls = ["--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no"]
    redis = Running(fanfold, ["redis-server", "--bind", "127.0.0.1", "--port", 0, "--requirepass", "p@ss/word", *tls])
    until(lambda: "Ready to accept" in redis.out or not redis.alive)
    if not redis.alive:
        pytest.skip("this Redis has no TLS")
    url = f"rediss://:p%40ss%2Fword@127.0.0.1:{port}/1"
    assert "ssl_ca_certs" in fanfold("worker", "--broker", url, code=2).err

    trusting = {"FANFOLD_BROKER": f"{url}?ssl_ca_certs={certificate}"}
    worker = fanfold.start("worker", env=trusting)
    items = fanfold.items(200)
    mapped = fanfold("map", "{item}", "--items", "items.txt", "--model", "echo", env=trusting)
    assert ("rediss://127.0.0.1" in mapped.err, fanfold.result()["failed_calls"]) == (True, 0)
    assert items[-1] in mapped.out
    worker.signal(signal.SIGTERM)
    assert "word" not in worker.wait(0).err
