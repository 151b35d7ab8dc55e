import tempfile

import numpy as np
import paddle
from paddle import nn, optimizer, static
from paddle.nn import functional as F
from training import report, seed

seed()
paddle.enable_static()
main, startup = static.Program(), static.Program()
with static.program_guard(main, startup):
    ids, labels = static.data("ids", [-1, 5], "int64"), static.data("labels", [-1, 1], "int64")
    out = nn.LSTM(6, 4)(nn.Embedding(30, 6)(ids))[0]
    loss = F.cross_entropy(nn.Linear(4, 3)(F.relu(out).mean(1)), labels)
    optimizer.Adam(0.01).minimize(loss)
executor = static.Executor(paddle.CPUPlace())
executor.run(startup)
feeds = [
    {"ids": np.random.randint(0, 30, (4, 5)), "labels": np.random.randint(0, 3, (4, 1))}
    for _ in range(5)
]
losses = [executor.run(main, feeds[0], [loss])[0]]
with tempfile.TemporaryDirectory() as folder:
    static.save(main, folder + "/model")
    losses.append(executor.run(main, feeds[1], [loss])[0])
    static.load(main, folder + "/model", executor)
losses += [executor.run(main, feed, [loss])[0] for feed in feeds]
paddle.disable_static()
report(*losses)
