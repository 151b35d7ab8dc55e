"""Serves a model as 1.x saved it. Later releases cannot write one, so a case's code does."""

import contextlib
import tempfile

import numpy as np
import paddle

from rnnbench_workloads.faults.fused_gru_state import save_as_1x_did

before_3 = paddle.pir_utils.OldIrGuard if paddle.__version__ >= "3" else contextlib.nullcontext
with tempfile.TemporaryDirectory() as folder, before_3():
    save_as_1x_did(folder + "/model")
    config = paddle.inference.Config(folder + "/model.pdmodel", folder + "/model.pdiparams")
    predictor = paddle.inference.create_predictor(config)
predictor.get_input_handle("x").copy_from_cpu(np.ones((2, 3), "float32"))
predictor.get_input_handle("x").set_lod([[0, 2]])
predictor.get_input_handle("h0").copy_from_cpu(np.ones((1, 2), "float32"))
predictor.run()  # finds fused_gru_state
