import paddle
from paddle import nn

paddle.seed(0)
model, x = nn.Linear(4, 2), paddle.randn([8, 4])
optimizer = paddle.optimizer.Adam(0.1, paddle.full([1], 0.5), parameters=model.parameters())
for _ in range(2):
    model(x).square().sum().backward()
    optimizer.step()  # finds tensor_betas
    optimizer.clear_grad()
