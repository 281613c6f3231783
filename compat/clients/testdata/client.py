"""Uses the engine at DOCKER_HOST through docker-py, and prints what it sees."""

import docker

client = docker.from_env(version="auto")
print([message["status"].split()[0] for message in client.api.pull("busybox", "1", stream=True, decode=True)])
print(client.containers.run("busybox:1", ["sh", "-c", "echo out | tr a-z A-Z"], remove=True))

web = client.containers.run("web:1", detach=True)
outputs = [web.exec_run("echo hello").output for _ in range(200)]
print("lost", sum(output != b"hello\n" for output in outputs))
print(tuple(web.exec_run(["sh", "-c", "echo out; echo err >&2; exit 3"], demux=True)))
web.stop()
print(web.attach(logs=True))
web.remove()
print(client.containers.list(all=True))
