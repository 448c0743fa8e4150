"""Other ways to compute squared MMD, each written as its users would, with a given bandwidth."""

import numpy as np
import torch


def dense(x, y, scales, exp):
    """The plain formula, for numpy or torch. `scales` are -1 / (2 bandwidth²)."""

    def total(a, b):
        squared = (a * a).sum(-1)[..., :, None] + (b * b).sum(-1)[..., None, :] - 2 * a @ b.mT
        first, *others = (exp(squared * scale) for scale in scales)
        return sum(others, first).sum((-2, -1)) / len(scales)

    return unbiased(total, x, y)


def unbiased(total, x, y):
    n, m = x.shape[-2], y.shape[-2]
    within = (total(x, x) - n) / (n * (n - 1)) + (total(y, y) - m) / (m * (m - 1))
    return within - 2 * total(x, y) / (n * m)


def scales_of(*bandwidths):
    return tuple(-0.5 / bandwidth**2 for bandwidth in bandwidths)


def dense_torch(x, y, scales):
    return dense(x, y, scales, torch.exp)


def compiled(function):
    """A fresh compilation for one shape, which is torch.compile at its fastest."""
    torch.compiler.reset()
    return torch.compile(function, dynamic=False)


def tiled_numpy(x, y, bandwidth, side=1000):
    def total(a, b):
        a_norms, b_norms, result = (a * a).sum(1) / 2, (b * b).sum(1) / 2, 0.0
        for i in range(0, len(a), side):
            for j in range(0, len(b), side):
                tile = a[i : i + side] @ b[j : j + side].T
                tile -= a_norms[i : i + side, None]
                tile -= b_norms[j : j + side]
                tile /= bandwidth**2
                result += float(np.exp(tile, out=tile).sum())
        return result

    return unbiased(total, x, y)


def scikit_learn(x, y, bandwidth):
    from sklearn.metrics.pairwise import rbf_kernel

    return unbiased(lambda a, b: float(rbf_kernel(a, b, gamma=0.5 / bandwidth**2).sum()), x, y)


def geomloss(x, y, bandwidth):
    """The biased estimate, which is the only one it has."""
    from geomloss import SamplesLoss

    loss = SamplesLoss("gaussian", blur=bandwidth, backend="tensorized")
    return 2 * float(loss(torch.from_numpy(x), torch.from_numpy(y)))


def torchdrift_test(x, y, bandwidth, permutations):
    from torchdrift.detectors.mmd import GaussianKernel, kernel_mmd

    kernel = GaussianKernel(lengthscale=bandwidth)
    return kernel_mmd(torch.from_numpy(x), torch.from_numpy(y), permutations, kernel)
