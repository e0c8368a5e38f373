"""A GAN and a VAE, each with its own `train_step`, learn and match their eager runs."""

import keras
import numpy as np
import pytest
from keras import layers, ops
from keras_support import floats

import plait

LATENT = 3
# Bright squares of one size, at a level that differs from image to image.
IMAGES = np.zeros((64, 8, 8, 1), "float32")
IMAGES[:, 2:6, 2:6] = 0.8 + 0.05 * floats(64, 1, 1, 1)


def encoder(outputs):
    stack = [layers.Conv2D(4, 3, 2, "same"), layers.LeakyReLU(), layers.Flatten()]
    return keras.Sequential([keras.Input((8, 8, 1)), *stack, layers.Dense(outputs)])


def decoder():
    stack = [layers.Dense(64, "tanh"), layers.Reshape((4, 4, 4))]
    last = layers.Conv2DTranspose(1, 4, 2, "same", activation="sigmoid")
    return keras.Sequential([keras.Input((LATENT,)), *stack, last])


class Generative(keras.Model):
    def __init__(self, outputs):
        super().__init__()
        self.encoder, self.decoder = encoder(outputs), decoder()
        self.seeds = keras.random.SeedGenerator(1)
        self.built = True

    def noise(self, like):
        return keras.random.normal((ops.shape(like)[0], LATENT), seed=self.seeds)


class GAN(Generative):
    def __init__(self):
        super().__init__(1)
        self.critic_optimizer = keras.optimizers.SGD(0.05)

    def train_step(self, real):
        def loss_of(images, label):
            scores = self.encoder(images)
            return ops.mean(ops.binary_crossentropy(ops.full_like(scores, label), scores, True))

        with plait.GradientTape() as tape:
            critic_loss = loss_of(real, 1) + loss_of(self.decoder(self.noise(real)), 0)
        weights = self.encoder.trainable_weights
        self.critic_optimizer.apply(tape.gradient(critic_loss, weights), weights)
        with plait.GradientTape() as tape:
            loss = loss_of(self.decoder(self.noise(real)), 1)
        weights = self.decoder.trainable_weights
        self.optimizer.apply(tape.gradient(loss, weights), weights)
        return {"critic": critic_loss, "generator": loss}


class VAE(Generative):
    def __init__(self):
        super().__init__(2 * LATENT)

    def train_step(self, real):
        with plait.GradientTape() as tape:
            mean, log_variance = ops.split(self.encoder(real), 2, axis=-1)
            images = self.decoder(mean + ops.exp(log_variance / 2) * self.noise(real))
            divergence = ops.mean(mean**2 + ops.exp(log_variance) - log_variance - 1) / 2
            loss = ops.mean(ops.binary_crossentropy(real, images)) + 0.05 * divergence
        self.optimizer.apply(tape.gradient(loss, self.trainable_weights), self.trainable_weights)
        return {"total": loss}


@pytest.mark.parametrize("kind", [GAN, VAE])
def test_it_learns_and_matches_its_eager_run(kind):
    def error_of(model):
        return np.abs(model.decoder(floats(64, LATENT)).numpy() - IMAGES).mean()

    def train(epochs, **options):
        keras.utils.set_random_seed(0)
        model = kind()
        model.compile(keras.optimizers.SGD(0.5), **options)
        model.fit(IMAGES, batch_size=24, epochs=epochs, verbose=0)
        return model

    before = plait.stats().traces
    compiled = train(3)
    assert plait.stats().traces - before == 1
    for got, wanted in zip(compiled.weights, train(3, run_eagerly=True).weights, strict=True):
        np.testing.assert_allclose(got.numpy(), wanted.numpy(), atol=1e-4)
    assert error_of(train(60)) < error_of(train(0)) / 2
