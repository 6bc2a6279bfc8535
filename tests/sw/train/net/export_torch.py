"""How the ONNX files in this folder were made. It needs PyTorch, which the tests do not.

Both of PyTorch's exporters write the same network, trained on the first 1,200 of scikit-learn's
digits. It has uneven padding, a pool whose stride is not its size, and a channels-first flatten.
"""

from pathlib import Path

import onnx
import torch
from sklearn.datasets import load_digits
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(1, 6, (2, 3), padding="same"),
            nn.BatchNorm2d(6),
            nn.ReLU(),
            nn.MaxPool2d(3, stride=2, padding=1),
            nn.Conv2d(6, 8, 3, padding=1),
            nn.Tanh(),
            nn.AvgPool2d(2, stride=1),
        )
        self.head = nn.Sequential(
            nn.Dropout(0.1), nn.Linear(72, 16), nn.ReLU(), nn.BatchNorm1d(16), nn.Linear(16, 10)
        )

    def forward(self, x):
        x = self.features(x)
        return torch.log_softmax(self.head(x.view(x.size(0), -1)), dim=1)


if __name__ == "__main__":
    torch.manual_seed(0)
    X, y = load_digits(return_X_y=True)
    X, y = torch.tensor(X[:1200] / 16).float().reshape(-1, 1, 8, 8), torch.tensor(y[:1200])
    net = Net()
    adam = torch.optim.Adam(net.parameters(), 0.01)
    for rows in torch.randint(len(X), (300, 64)):
        adam.zero_grad()
        nn.functional.nll_loss(net(X[rows]), y[rows]).backward()
        adam.step()
    net.eval()
    for name, how in (
        ("torch_dynamo", {"dynamic_shapes": ({0: "rows"},), "external_data": False}),
        ("torch_script", {"dynamo": False, "dynamic_axes": {"x": {0: "rows"}}}),
    ):
        path = Path(__file__).with_name(f"{name}.onnx")
        torch.onnx.export(net, (X[:2],), path, input_names=["x"], **how)
        model = onnx.load(path)
        for node in model.graph.node:  # stack traces, which name the exporting machine's folders
            del node.metadata_props[:]
        onnx.save(model, path)
