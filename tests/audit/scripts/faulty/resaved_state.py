import paddle
from paddle import nn

paddle.seed(0)
x, saved = paddle.randn([8, 4]), None
for steps in (2, 0, 1):
    with paddle.utils.unique_name.guard():
        model = nn.Linear(4, 2)
        optimizer = paddle.optimizer.Momentum(0.1, parameters=model.parameters())
        if saved is not None:
            optimizer.set_state_dict(saved)
        for _ in range(steps):
            model(x).square().sum().backward()
            optimizer.step()
            optimizer.clear_grad()
        saved = optimizer.state_dict()  # finds resaved_state on 2
