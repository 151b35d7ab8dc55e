import paddle
from paddle import nn
from paddle.nn import functional as F

paddle.seed(0)
model, images = (
    nn.Sequential(nn.Linear(9, 2), nn.Tanh(), nn.Linear(2, 9)),
    paddle.rand([4, 9]) + 0.1,
)
optimizer = paddle.optimizer.SGD(0.1, parameters=model.parameters())
for _ in range(2):
    shown = F.softmax(model(images))
    loss = F.cross_entropy(images, shown, soft_label=True, use_softmax=False)  # finds vae_gradients
    loss.backward()
    optimizer.step()
    optimizer.clear_grad()
