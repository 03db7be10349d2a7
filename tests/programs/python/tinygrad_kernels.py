"""tinygrad, which is to choose its CUDA backend by itself."""

import numpy as np
from scenarios import floats, main, scenario
from tinygrad import Device, Tensor

assert Device.DEFAULT == "CUDA"


@scenario
def softmax_of_a_product():
    a, b = floats(32, 24), floats(24, 16)
    powers = np.exp(a @ b)
    result = (Tensor(a) @ Tensor(b)).softmax().numpy()
    np.testing.assert_allclose(result, powers / powers.sum(1, keepdims=True), atol=1e-4)


@scenario
def gradient():
    host = floats(100)
    values = Tensor(host)
    [slope] = (values * values).sum().gradient(values)
    np.testing.assert_allclose(slope.numpy(), 2 * host)


main()
