"""Two processes on loopback, beside one."""

import socket
import subprocess
import sys

import jax
import numpy as np
import pytest

import jaxsim as js

from .helpers import MODELS

N_ENVS = 7  # which does not divide by four devices


def training(devices):
    """The tree that a loop carries, and one iteration on it."""
    env, key = js.envs.CartPole(), jax.random.key(0)
    first = {
        "weights": 0.1 * jax.random.normal(key, (5, 1)),
        "episode": env.reset(key, N_ENVS, devices=devices),
    }

    @jax.jit
    def improve(tree):
        def loss(weights):
            episode, steps = env.unroll(
                tree["episode"], lambda seen, _: seen @ weights, n_steps=8, devices=devices
            )
            return -steps.reward.mean(), episode

        (value, episode), slope = jax.value_and_grad(loss, has_aux=True)(tree["weights"])
        return {"weights": tree["weights"] - 0.01 * slope, "episode": episode}, (value, slope)

    return first, improve


def process(port, index, folder):
    """It goes on from a file of one device, and writes one of four."""
    js.init(cpu_devices=2, compile_cache=False)
    address = f"127.0.0.1:{port}"
    jax.distributed.initialize(address, 2, int(index), coordinator_bind_address=address)
    like, improve = training(jax.devices())
    assert len(jax.devices()) == 4 and len(jax.local_devices()) == 2
    tree, first = improve(js.load_tree(f"{folder}/one", like))
    tree, second = improve(tree)
    js.check(tree["episode"].state)
    assert np.asarray(js.gather(tree)["episode"].age).tolist() == [24] * N_ENVS
    js.save_tree(f"{folder}/four", (tree, first, second))


@pytest.mark.validate
def test_two_processes_give_the_loss_and_the_gradient_of_one(tmp_path, record_property):
    tree, improve = training(1)
    tree, _ = improve(tree)
    js.save_tree(tmp_path / "one", tree)
    tree, first = improve(tree)
    expected = improve(tree)[0], first, improve(tree)[1]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    code = "import sys, tests.test_distributed as t; t.process(*sys.argv[1:])"
    commands = ([sys.executable, "-c", code, str(port), str(k), tmp_path] for k in range(2))
    both = [subprocess.Popen(command, cwd=MODELS.parent.parent) for command in commands]
    try:
        assert [own.wait(600) for own in both] == [0, 0]
    finally:
        for own in both:
            own.kill()
    found = js.load_tree(tmp_path / "four", expected)
    pairs = zip(jax.tree.leaves(found[1:]), jax.tree.leaves(expected[1:]))
    error = max(np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in pairs)
    record_property("relative error", error)
    assert error < 1e-5
    np.testing.assert_allclose(
        found[0]["episode"].observation, expected[0]["episode"].observation, atol=1e-4
    )
