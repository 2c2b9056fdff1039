from torch import nn


class Encoder(nn.Sequential):
    def __init__(self, shape, width=16):
        super().__init__(nn.Linear(shape[0], width), nn.BatchNorm1d(width), nn.ReLU(), nn.Dropout(0.1))
