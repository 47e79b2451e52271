import pytest

PRELUDE = """
import numpy as np
import torch
import torch.nn.functional as F
import transformers
from torch import nn
from transformers import BertConfig, BertForSequenceClassification, BertModel, BertTokenizer, Trainer
torch.manual_seed(0)
words = "[PAD] [UNK] [CLS] [SEP] [MASK] the cat dog sat ran far".split()
tok = BertTokenizer(vocab={word: index for index, word in enumerate(words)})
small = dict(vocab_size=11, hidden_size=8, num_hidden_layers=1, num_attention_heads=2, intermediate_size=8)
small.update(max_position_embeddings=8)
texts = ["the cat sat", "the dog ran far"]
batch = tok(texts, padding=True, return_tensors="pt")
args = transformers.TrainingArguments("out", max_steps=1, report_to="none", disable_tqdm=True, use_cpu=True)
"""
CLASSIFIER = "model = BertForSequenceClassification(BertConfig(**small)).eval()\n# %%\n"
ENCODER = "model = BertModel(BertConfig(**small)).eval()\n# %%\n"
GPT = """
config = transformers.GPT2Config(vocab_size=11, n_positions=8, n_embd=8, n_layer=1, n_head=2, eos_token_id=None)
model = transformers.GPT2LMHeadModel(config).eval()
# %%
"""


@pytest.fixture
def run(notebook):
    return lambda text: notebook.run(text, PRELUDE)


FIXED = {
    "output into a loss": (
        CLASSIFIER + "loss = F.cross_entropy(model(**batch), torch.tensor([0, 1]))",
        "output-object",
        "loss == model(**batch, labels=torch.tensor([0, 1])).loss",
    ),
    "output whose fields are read too": (
        CLASSIFIER + "out = model(**batch, labels=torch.tensor([0, 1]))\nloss = out.loss\nbest = out.argmax(-1)",
        "output-object",
        "best.equal(out.logits.argmax(-1))",
    ),
    "output indexed": (
        ENCODER + "first = model(**batch)[:, 0]",
        "output-object",
        "first.equal(model(**batch).last_hidden_state[:, 0])",
    ),
    "output unpacked": (
        """
class Head(nn.Module):
    def __init__(self):
        super().__init__()
        self.bert, self.drop = BertModel(BertConfig(**small)), nn.Dropout()
    def forward(self, ids):
        _, pooled = self.bert(ids)
        return self.drop(pooled)
head = Head().eval()
# %%
features = head(batch.input_ids)
""",
        "output-object",
        "features.equal(head.bert(batch.input_ids).pooler_output)",
    ),
    "cache among the fields": (
        GPT
        + "kept = {}\nout = model(batch.input_ids)\nfor name, value in out.items():\n    kept[name] = value.detach()",
        "nested-outputs",
        "list(kept) == ['logits']",
    ),
    "encoding not spread": (
        CLASSIFIER + "out = model(batch)",
        "encoding-as-tensor",
        "out.logits.equal(model(**batch).logits)",
    ),
    "encoding of lists not spread": (
        CLASSIFIER + "inputs = tok(texts)\nout = model(inputs)",
        "encoding-as-tensor",
        "out.logits.equal(model(**batch).logits)",
    ),
    "shape of an encoding": ("size = batch.shape", "encoding-as-tensor", "size == (2, 6)"),
    "lists": (CLASSIFIER + "out = model(**tok(texts))", "token-lists", "out.logits.equal(model(**batch).logits)"),
    "lists moved": ("ids = tok(texts[0])['input_ids'].to('cpu')", "token-lists", "ids.tolist() == [[2, 5, 6, 8, 3]]"),
    "not padded": (
        "again = tok(texts, return_tensors='pt')",
        "unpadded-batch",
        "again.input_ids.equal(batch.input_ids)",
    ),
    "not padded, then converted": (
        "encoded = tok(texts)\nids = torch.tensor(encoded['input_ids'])",
        "unpadded-batch",
        "ids.equal(batch.input_ids)",
    ),
    "no padding token": (
        "tok.pad_token, tok.eos_token = None, '[SEP]'\n# %%\nids = tok(texts, padding=True).input_ids",
        "unpadded-batch",
        "ids[0] == [2, 5, 6, 8, 3, 3]",
    ),
    "not padded in Trainer": (
        CLASSIFIER + "rows = [dict(tok(text), labels=1) for text in texts]\n"
        "trainer = Trainer(model, args, train_dataset=rows)\n# %%\nresult = trainer.train()",
        "unpadded-batch",
        "result.global_step == 1",
    ),
    "not padded in a loader": (
        "rows = [dict(tok(text)) for text in texts]\nloader = torch.utils.data.DataLoader(rows, batch_size=2)\n"
        "# %%\nfor first in loader:\n    pass",
        "unpadded-batch",
        "first['attention_mask'].equal(batch.attention_mask)",
    ),
    "too long": (
        CLASSIFIER + "long = tok('the cat ' * 9, return_tensors='pt')\n# %%\nout = model(**long)",
        "too-many-tokens",
        "long.input_ids.tolist() == [[2, 5, 6, 5, 6, 5, 6, 3]]",
    ),
    "too many generated": (
        GPT + "out = model.generate(batch.input_ids[1:], max_new_tokens=9)",
        "too-many-tokens",
        "out.shape == (1, 8)",
    ),
    "token added before the model is made": (
        "tok.add_tokens(['fox'])\n# %%\n" + ENCODER + "out = model(**tok('the fox', return_tensors='pt'))",
        "added-tokens",
        "model.get_input_embeddings().num_embeddings == 12",
    ),
    "vocabulary configured too small": (
        "del small['vocab_size']\n# %%\nmodel = BertModel(BertConfig(vocab_size=6, **small))\nmodel(**batch)",
        "added-tokens",
        "model.config.vocab_size == 11",
    ),
    "three classes": (
        CLASSIFIER + "out = model(**batch, labels=torch.tensor([0, 2]))",
        "num-labels",
        "out.logits.shape == (2, 3)",
    ),
    "classes that the failing batch lacks": (
        CLASSIFIER + "rows = [dict(tok(texts[0]), labels=n) for n in [0, 3, *[2] * 40]]\n"
        "trainer = Trainer(model, args, train_dataset=rows)\n# %%\ntrainer.train()",
        "num-labels",
        "model.num_labels == 4",
    ),
    "pretrained with three classes": (
        "BertModel(BertConfig(**small)).save_pretrained('saved')\n# %%\n"
        "model = BertForSequenceClassification.from_pretrained('saved')\n# %%\n"
        "out = model(**batch, labels=torch.tensor([0, 2]))",
        "num-labels",
        "out.logits.shape == (2, 3)",
    ),
    "pretrained with a head of two classes": (
        "BertForSequenceClassification(BertConfig(**small)).save_pretrained('saved')\n# %%\n"
        "model = BertForSequenceClassification.from_pretrained('saved')\n# %%\n"
        "out = model(**batch, labels=torch.tensor([0, 2]))",
        "num-labels",
        "out.logits.shape == (2, 3)",
    ),
    "float class numbers": (
        CLASSIFIER + "out = model(**batch, labels=torch.tensor([0.0, 1.0]))",
        "num-labels",
        "out.loss == F.cross_entropy(out.logits, torch.tensor([0, 1]))",
    ),
    "logits in compute_metrics": (
        CLASSIFIER
        + """
from sklearn.metrics import accuracy_score
def compute_metrics(evaluated):
    logits, labels = evaluated
    return {"accuracy": accuracy_score(labels, logits)}
rows = [dict(tok(texts[0]), labels=label) for label in (0, 1, 0, 1)]
trainer = Trainer(model, args, eval_dataset=rows, compute_metrics=compute_metrics)
# %%
scores = trainer.evaluate()
""",
        "metrics-get-logits",
        "scores['eval_accuracy'] == 0.5",
    ),
    "extra axis": (
        CLASSIFIER + "stacked = {key: value[:, None] for key, value in batch.items()}\nout = model(**stacked)",
        "token-batch-axes",
        "out.logits.equal(model(**batch).logits)",
    ),
    "no batch axis": (
        CLASSIFIER + "out = model(batch.input_ids[1], attention_mask=batch.attention_mask[1])",
        "token-batch-axes",
        "out.logits.allclose(model(**batch).logits[1:], atol=1e-6)",
    ),
    "encode_plus": (
        "ids = tok.encode_plus(texts[0], max_length=7, pad_to_max_length=True)['input_ids']",
        "removed-encode-plus",
        "ids == [2, 5, 6, 8, 3, 0, 0]",
    ),
}


@pytest.mark.parametrize(("source", "rule", "outcome"), FIXED.values(), ids=FIXED)
def test_the_fix_gives_the_right_value(run, notebook, source, rule, outcome):
    result = run(source)
    assert result.rule == rule
    result.apply()
    notebook.holds(f"assert {outcome}")


def test_nested_outputs_are_named_and_shown_as_a_tree(run, notebook):
    result = run("""
        tower = dict(hidden_size=8, intermediate_size=8, num_hidden_layers=1, num_attention_heads=2)
        config = transformers.CLIPConfig(
            text_config=dict(tower, vocab_size=11), vision_config=dict(tower, image_size=4, patch_size=4)
        )
        outputs = transformers.CLIPModel(config)(batch.input_ids, torch.rand(2, 3, 4, 4))
        # %%
        kept = {name: value.detach() for name, value in outputs.items()}
    """)
    assert result.message == (
        "`text_model_output` and `vision_model_output` in the model's output are not tensors\n"
        "`value.detach` is applied to every field of `outputs`. The other fields of this `CLIPOutput` are tensors, "
        "but here it finds `BaseModelOutputWithPooling`, a container with tensors of its own."
    )
    rows = [(row["depth"], *row["cells"]) for row in result.finding["evidence"][0]["rows"]]
    assert (1, "last_hidden_state", "float32 (2, 6, 8)") in rows
    result.apply()
    notebook.holds("assert list(kept) == ['logits_per_image', 'logits_per_text', 'text_embeds', 'image_embeds']")


def test_trainer_is_told_to_ignore_a_field_that_is_no_tensor(run, notebook, monkeypatch):
    # Transformers 4 detaches every field, and 5 passes over those that are not tensors.
    detach_all = eval(compile("lambda fields: tuple(field.detach() for field in fields)", "<transformers 4>", "eval"))
    monkeypatch.setattr("transformers.trainer.nested_detach", detach_all)
    result = run(
        GPT + "rows = [dict(input_ids=[5, 6], labels=[5, 6])] * 2\n"
        "trainer = Trainer(model, args, eval_dataset=rows, compute_metrics=lambda _: {'seen': 1})\n"
        "model.config.use_cache, model.config.keys_to_ignore_at_inference = True, []\n# %%\nscores = trainer.evaluate()"
    )
    assert result.rule == "nested-outputs"
    assert "ignore_keys=" in result.apply()[0]
    notebook.holds("assert scores['eval_seen'] == 1")


@pytest.mark.parametrize(
    ("source", "rule"),
    [
        (CLASSIFIER + "out = model(**batch)\nloss = out.loss\nloss.backward()", "missing-labels"),
        (CLASSIFIER + "Trainer(model, args, train_dataset=[dict(input_ids=[5], y=1)]).train()", "missing-labels"),
        (CLASSIFIER + "model(**batch).last_hidden_state", "output-object"),
        ("small.update(vocab_size=6, name_or_path='org/other')\n" + ENCODER + "model(**batch)", "added-tokens"),
    ],
)
def test_no_fix_where_the_notebook_does_not_decide(run, source, rule):
    result = run(source)
    assert (result.rule, result.fixes) == (rule, [])


def test_an_error_that_is_not_about_tensors_has_no_report(run):
    assert run("tok.tokenise('the cat')").report is None


def test_sentences_taken_for_tokens_are_decoded_beside_the_text(run):
    result = run("%%tscope\nids = tok.convert_tokens_to_ids(texts)")
    assert (result.rule, result.fixes) == ("sentences-as-tokens", [])
    assert [tuple(row["cells"]) for row in result.finding["evidence"][0]["rows"]] == [
        ("the cat sat", "1", "[UNK]"),
        ("the dog ran far", "1", "[UNK]"),
    ]


def test_one_sentence_is_tokenized_first(run, notebook):
    run("%%tscope\nids = tok.convert_tokens_to_ids(texts[0])").apply()
    notebook.holds("assert ids == [5, 6, 8]")


def test_unknown_words_are_no_finding(run):
    result = run("%%tscope\nids = tok.convert_tokens_to_ids(['a', 'zebra'])\nmore = tok.encode(['a b', 'the cat'])")
    assert (result.error, result.finding) == (None, None)


def test_tscope_lists_the_fields_of_an_output(run):
    result = run(ENCODER + "out = model(**batch)\n# %%\n%tscope out")
    assert {(2, 6, 8), (2, 8)} <= {tuple(tensor["shape"]) for tensor in result.report["tensors"]}
