from xml.etree import ElementTree

import pytest

TRAINING = """
    model, x = nn.LSTM(3, 4, direction="bidirect"), 20 * paddle.randn([2, 5, 3])
    sgd = paddle.optimizer.SGD(0.1, model.parameters())
    def step(state=None):
        model(x, state, paddle.to_tensor([5, 2]))[0].square().mean().backward()
        sgd.step()
        sgd.clear_grad()
"""
RIGHT, WRONG = TRAINING + "    step()", TRAINING + "    step([paddle.ones([2, 2, 4])] * 2)"


@pytest.mark.slow
def test_the_example_has_three_wrong_models_and_none_with_the_remedies(audit, repository):
    script = repository / "examples/forecast.py"
    done = audit(script, status=1)
    faults = ["bidirectional_ragged_state", "constant_initial_state", "sparse_adam_bias_correction"]
    assert sorted(result["fault"] for result in done.wrong) == faults
    assert all(f"fault: {fault}, on " in done.stdout for fault in faults)
    assert done.stdout.count("nn.convert(model)") == 1
    assert all(result["made_at"] for result in done.wrong)
    assert not audit(script, "--remedied").wrong


def test_every_format_has_the_finding_and_the_script_keeps_its_arguments(audit, tmp_path):
    source = WRONG + "; import sys; print(sys.argv[1:], __name__)"
    formats = "--junit", "a.xml", "--markdown", "a.md"
    done = audit(*formats, "train.py", "--steps", "-m", "a b", source=source, status=1)
    assert "['--steps', '-m', 'a b'] __main__" in done.stdout
    (found,) = done.wrong
    assert (found["file"], found["line"], found["kind"]) == ("train.py", 5, "layer")
    assert found["called_from"] == ["train.py:8"]
    assert len(list(ElementTree.parse(tmp_path / "a.xml").iter("failure"))) == 1
    assert "train.py:5" in (tmp_path / "a.md").read_text()


def test_a_pytest_run_is_audited_as_a_module(audit):
    source = TRAINING + "    def test_it(): step([paddle.ones([2, 2, 4])] * 2)"
    done = audit("-m", "pytest", "-q", "train.py", source=source, status=1)
    assert "1 passed" in done.stdout
    assert [result["fault"] for result in done.wrong] == ["bidirectional_ragged_state"]


def test_a_copy_does_not_collect_the_scripts_garbage(audit, tmp_path):
    source = """
    import gc, os
    log, own = os.open("log", os.O_WRONLY | os.O_CREAT), os.getpid()
    gc.callbacks.append(lambda *_: os.getpid() == own or os.write(log, b"collected"))
    gc.set_threshold(1)
    paddle.jit.to_static(nn.Tanh(), full_graph=True)(x)
    assert gc.isenabled()
    """
    assert audit("train.py", source=TRAINING + source).report["script_status"] == 0
    assert (tmp_path / "log").read_text() == ""


def test_a_scripts_own_exception_is_its_own(audit):
    done = audit("train.py", source=RIGHT + "; {}['epochs']", status=3)
    assert 'train.py", line 8' in done.stderr
    assert "KeyError: 'epochs'" in done.stderr
    assert "The script itself failed" in done.stdout
    assert not done.wrong


def test_nothing_checked_is_no_pass(audit):
    assert (
        "Nothing was checked"
        in audit("train.py", source="; print(paddle.__version__)", status=3).stdout
    )


def test_a_call_that_kills_the_process_is_named(audit):
    source = "\nnn.LSTM(3, 4, bias_ih_attr=False)(paddle.ones([2, 5, 3]))[0].sum().backward()"
    (found,) = audit("train.py", source=source, status=1).wrong
    assert (found["line"], found["verdict"], found["fault"]) == (2, "crash", "lstm_without_bias")


def test_a_call_that_hangs_is_named(audit):
    source = """
        import time
        paddle._C_ops.rnn = lambda *_: time.sleep(600)
        nn.GRU(3, 4)(paddle.ones([2, 5, 3]))
    """
    (found,) = audit("--timeout", 2, "train.py", source=source, status=1).wrong
    assert (found["line"], found["verdict"]) == (4, "timeout")


def test_lengths_that_paddle_does_not_validate_are_named(audit):
    source = "\nnn.LSTM(3, 4)(paddle.ones([2, 5, 3]), None, paddle.to_tensor([9, 2]))"
    (found,) = audit("train.py", source=source, status=1).wrong
    assert found["line"] == 2
    assert "a length is 9, and there are 5 steps" in found["detail"]


def test_a_parameter_that_is_cut_off_from_the_loss_is_named(audit):
    source = """
        body, head, spare = nn.Linear(3, 3), nn.Linear(3, 1), nn.Linear(3, 1)
        model = nn.LayerList([body, head, spare])
        head(paddle.to_tensor(body(paddle.ones([2, 3])).numpy())).sum().backward()
        paddle.optimizer.SGD(0.1, model.parameters()).step()
    """
    (found,) = audit("train.py", source=source, status=1).wrong
    assert (found["line"], found["detail"][:38]) == (4, "Linear.bias, Linear.weight never get a")


def test_a_fault_with_no_name_is_found(broken, audit, tmp_path):
    build = broken("large_inputs_clamped")
    (found,) = audit("--target", build, "train.py", source=RIGHT, status=1).wrong
    assert (found["line"], found["fault"]) == (5, None)


@pytest.mark.parametrize(
    ("plant", "script", "subject"),
    [
        ("exported_weights_rounded", "served.py", "jit.save"),
        ("clip_in_place_does_nothing", "accumulating.py", "clip_grad_norm_"),
    ],
)
def test_saving_and_clipping_are_checked(
    broken, audit, repository, tmp_path, plant, script, subject
):
    script = repository / "tests/audit/scripts/right" / script
    done = audit("--target", broken(plant), script, status=1)
    assert {found["subject"] for found in done.wrong} == {subject}


def test_a_loss_that_overflows_is_found(broken, audit, tmp_path):
    source = """
x = paddle.to_tensor([-200.0, 0.5, 200.0])
nn.functional.softplus(x, 2)
nn.functional.log_sigmoid(x)
"""
    build = broken("log_sigmoid_overflows")
    (found,) = audit("--target", build, "train.py", source=source, status=1).wrong
    assert found["line"] == 4


def test_an_option_that_a_layer_drops_is_found(broken, audit, tmp_path):
    source = "\nnn.Embedding(5, 2, -1)\nnn.LSTM(2, 3, 2, dropout=0.5)\n"
    build = broken("dropout_ignored")
    (found,) = audit("--target", build, "train.py", source=source, status=1).wrong
    assert (found["line"], found["detail"]) == (3, "it was made with dropout=0.5, and has 0.0")


def test_a_capture_holds_no_data_unless_asked_and_check_takes_it(audit, cli, tmp_path):
    audit("--capture", "calls.py", "train.py", source=WRONG, status=1)
    assert not list(tmp_path.glob("*.npz"))
    done = cli("check", "--plugin", "calls.py", "-k", "captured_*", status=1)
    assert [result["verdict"] for result in done.results.values()] == ["wrong"]
    audit("--capture", "calls.py", "--with-data", "train.py", source=RIGHT)
    assert list(tmp_path.glob("calls.*.npz"))
    done = cli("check", "--plugin", "calls.py", "-k", "captured_*")
    assert [result["verdict"] for result in done.results.values()] == ["pass"]


@pytest.mark.slow
def test_against_says_what_a_move_would_break(broken, audit, tmp_path):
    build = broken("large_inputs_clamped")
    done = audit("--against", build, "train.py", source=RIGHT)
    assert [(m["place"], m["change"]) for m in done.report["moves"]] == [("train.py:5", "broken")]
    done = audit("--target", build, "--against", "3.3.1", "train.py", status=1)
    assert [move["change"] for move in done.report["moves"]] == ["fixed"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent.py"], "there is no script absent.py"),
        (["--with-data", "train.py"], "needs --capture"),
        (["--capture", "train.py", "train.py"], "would overwrite train.py"),
        (["--target", "1.8.5", "train.py"], "needs Paddle 2.6 or later"),
    ],
)
def test_what_cannot_be_audited_is_refused(audit, arguments, words):
    assert words in audit(*arguments, source=RIGHT, status=2).stderr


def test_explain_lists_a_releases_faults_with_the_silent_ones_first(cli):
    text = cli("explain", "2.6.2", report=False).stdout
    assert "sparse_to_static (to_static): silently wrong" in text
    assert "collected_outputs" not in text
    assert text.rindex(": silently wrong") < min(text.index(": crashes"), text.index(": raises"))
    assert "rnnbench check 9.9" in cli("explain", "9.9", report=False, status=2).stderr
