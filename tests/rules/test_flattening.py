"""Images and feature maps on their way into a Linear layer."""


def test_flattened_maps_in_a_sequential(notebook):
    result = notebook.run("""
        model = nn.Sequential(nn.Conv2d(1, 4, 3), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(4 * 6 * 6, 3))
        # %%
        out = model(torch.rand(5, 1, 12, 12))
    """)
    assert result.rule == "linear-in-features"
    assert result.apply() == [
        "model = nn.Sequential(nn.Conv2d(1, 4, 3), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(100, 3))"
    ]
    notebook.holds("assert out.shape == (5, 3) and model[3].in_features == 100")


def test_flattened_maps_in_forward(notebook):
    result = notebook.run("""
        class Net(nn.Module):
            def __init__(self, width=4):
                super().__init__()
                self.features = nn.Sequential(nn.Conv2d(1, width, 3), nn.ReLU(), nn.MaxPool2d(2))
                self.flatten = nn.Flatten()
                self.head = nn.Sequential(nn.Dropout(), nn.Linear(width * 7 * 7, 3))
            def forward(self, x):
                return self.head(self.flatten(self.features(x)))
        # %%
        model = Net()
        out = model(torch.rand(5, 1, 12, 12))
    """)
    assert result.rule == "linear-in-features"
    assert result.message == (
        "`self.head[1]` expects 196 features but received 100\n"
        "The input of `self.head[1]` has shape (5, 100): each sample was flattened to 4 × 5 × 5 = 100 features. "
        "`self.head[1]` was created for 196 input features in cell 2, line 6."
    )
    assert result.apply() == ["self.head = nn.Sequential(nn.Dropout(), nn.Linear(width * 5 * 5, 3))"]
    notebook.holds("assert out.shape == (5, 3) and Net(6).head[1].in_features == 150")


def test_images_into_a_sequential(notebook):
    result = notebook.run("""
        model = nn.Sequential(
            nn.Linear(36, 8),
            nn.Linear(8, 3),
        )
        # %%
        images = torch.rand(4, 1, 6, 6)
        out = model(images)
    """)
    assert result.rule == "missing-flatten"
    assert result.message == (
        "`model[0]` received samples that were not flattened\n"
        "`images` has shape (4, 1, 6, 6), and a Linear layer reads only the last axis, so it finds 6 features "
        "where it expects 36. Flattened, each sample has 1 × 6 × 6 = 36 features, which fits."
    )
    assert result.apply() == ["nn.Flatten(),"]
    notebook.holds("assert torch.equal(out, model[2](model[1](images.view(4, 36))))")


def test_images_into_a_trained_model(notebook):
    result = notebook.run("""
        model = nn.Sequential(nn.Linear(36, 3))
        images = torch.rand(4, 1, 6, 6)
        before = model(images.view(4, -1))
        # %%
        out = model(images)
    """)
    assert result.rule == "missing-flatten"
    assert result.apply() == ["out = model(images.flatten(1))"]
    notebook.holds("assert torch.equal(out, before)")


def test_images_into_an_autoencoder(notebook):
    result = notebook.run("""
        model = nn.Sequential(nn.Linear(36, 4), nn.Linear(4, 36))
        for images in torch.rand(2, 4, 1, 6, 6):
            loss = F.mse_loss(model(images), images)
    """)
    assert result.rule == "missing-flatten"
    assert result.apply() == ["loss = F.mse_loss(model(images.flatten(1)), images.flatten(1))"]
    notebook.holds("assert torch.equal(loss, F.mse_loss(model(images.flatten(1)), images.flatten(1)))")


def test_maps_not_flattened_in_forward(notebook):
    result = notebook.run("""
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.conv, self.fc = nn.Conv2d(1, 4, 3), nn.Linear(64, 3)
            def forward(self, x):
                x = self.conv(x).relu()
                return self.fc(x)
        model, images = Net(), torch.rand(5, 1, 6, 6)
        out = model(images)
    """)
    assert result.rule == "missing-flatten"
    assert result.apply() == ["return self.fc(x.flatten(1))"]
    notebook.holds("assert torch.equal(out, model.fc(model.conv(images).relu().view(5, 64)))")


def test_pooled_maps_not_flattened(notebook):
    result = notebook.run("""
        model = nn.Sequential(nn.Conv2d(1, 4, 3), nn.AdaptiveAvgPool2d(1), nn.Linear(4, 3))
        out = model(torch.rand(5, 1, 6, 6))
    """)
    assert result.rule == "missing-flatten"
    assert result.apply() == [
        "model = nn.Sequential(nn.Conv2d(1, 4, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 3))"
    ]
    notebook.holds("assert out.shape == (5, 3) and model[-1].in_features == 4")


def test_maps_not_flattened_and_wrong_size(notebook):
    result = notebook.run("""
        model = nn.Sequential(nn.Conv2d(1, 4, 3), nn.Linear(100, 3))
        out = model(torch.rand(5, 1, 6, 6))
    """)
    assert result.rule == "missing-flatten"
    assert result.apply() == ["model = nn.Sequential(nn.Conv2d(1, 4, 3), nn.Flatten(), nn.Linear(64, 3))"]
    notebook.holds("assert out.shape == (5, 3) and model[-1].in_features == 64")


def test_maps_not_pooled(notebook):
    result = notebook.run("""
        conv, head = nn.Conv2d(1, 8, 3), nn.Linear(8, 3)
        maps = conv(torch.rand(5, 1, 6, 6))
        out = head(maps)
    """)
    assert result.rule == "missing-flatten"
    assert result.apply() == ["out = head(maps.mean(dim=(2, 3)))"]
    notebook.holds("assert torch.allclose(out, head(F.adaptive_avg_pool2d(maps, 1).flatten(1)), atol=1e-6)")


def test_flattened_from_the_wrong_axis(notebook):
    result = notebook.run("""
        conv, head = nn.Conv2d(1, 8, 3), nn.Linear(128, 3)
        maps = conv(torch.rand(5, 1, 6, 6))
        out = head(torch.flatten(maps, 2))
    """)
    assert result.rule == "missing-flatten"
    assert result.apply() == ["out = head(maps.flatten(1))"]
    notebook.holds("assert torch.equal(out, head(maps.view(5, -1)))")


def test_one_image_not_flattened(notebook):
    result = notebook.run("""
        layer, image = nn.Linear(36, 3), torch.rand(6, 6)
        out = layer(image)
    """)
    assert result.rule == "missing-flatten"
    assert result.apply() == ["out = layer(image.reshape(1, -1))"]
    notebook.holds("assert torch.equal(out, layer(image.view(1, 36)))")


def test_context_embeddings_not_flattened(notebook):
    result = notebook.run("""
        embed, hidden = nn.Embedding(9, 4), nn.Linear(3 * 4, 5)
        vectors = embed(torch.randint(9, (6, 3)))
        out = hidden(vectors)
    """)
    assert result.rule == "missing-flatten"
    assert result.apply() == ["out = hidden(vectors.flatten(1))"]
    notebook.holds("assert torch.equal(out, hidden(vectors.view(6, 12)))")


def test_flatten_between_two_sequentials(notebook):
    result = notebook.run("""
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.features = nn.Sequential(nn.Conv2d(1, 4, 3), nn.ReLU())
                self.classifier = nn.Sequential(nn.Dropout(0.0), nn.Linear(64, 3))
            def forward(self, x):
                x = self.features(x)
                return self.classifier(x)
        model, images = Net(), torch.rand(5, 1, 6, 6)
        out = model(images)
    """)
    assert result.rule == "missing-flatten"
    assert result.apply() == ["return self.classifier(x.flatten(1))"]
    notebook.holds("assert torch.equal(out, model.classifier(model.features(images).flatten(1)))")


def test_conv1d_maps_not_flattened_and_wrong_size(notebook):
    result = notebook.run("""
        model = nn.Sequential(nn.Conv1d(1, 4, 3), nn.Linear(100, 3))
        out = model(torch.rand(5, 1, 12))
    """)
    assert result.rule == "missing-flatten"
    assert result.apply() == ["model = nn.Sequential(nn.Conv1d(1, 4, 3), nn.Flatten(), nn.Linear(40, 3))"]
    notebook.holds("assert out.shape == (5, 3)")


def test_heads_not_merged(notebook):
    result = notebook.run("""
        project, mixed = nn.Linear(12, 12), torch.rand(2, 3, 5, 4)
        out = project(mixed.transpose(1, 2))
    """)
    assert result.rule == "missing-flatten"
    assert result.apply() == ["out = project(mixed.transpose(1, 2).flatten(2))"]
    notebook.holds("assert torch.equal(out, project(mixed.transpose(1, 2).reshape(2, 5, 12)))")
