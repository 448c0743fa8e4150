"""A small piece of each package's real work, as a shell script that fails if the work does."""

_WORLD = "vqadata shapes --out world --images 6\n"
_CONFIG = """
vqamodels features world --extractor pixels:32 --out features
cat > run.toml <<END
out = "run"
data = { train = "world/samples.jsonl", holdout = 0.3, features = ["features"] }
model.options = { width = 8, word_dim = 8 }
training = { steps = 2, batch_size = 8 }
END
"""
_JOBS = {
    "domaingap": """
printf 'Why?\\nWho?\\nHow so?\\n' > short.txt
printf 'Is it on the bed or not?\\nAre they at the bus or in it?\\n' > long.txt
domaingap short.txt long.txt --features syntax --json gaps.json --html gaps.html
python -c 'import json; assert json.load(open("gaps.json"))["gaps"]["syntax"]["mmd2"][0][1] > 0'
""",
    "domaingap[embed]": """
python -c 'import domaingap.torch, torch, transformers
x = torch.eye(4, requires_grad=True)
domaingap.torch.mmd2(x, x.detach() + 1).backward()
assert x.grad.sum() < 0'
""",
    "vqadata": _WORLD
    + """
python -c 'import vqadata
samples = vqadata.load("world")
assert vqadata.score(samples, {s.question_id: s.answers[0] for s in samples}).overall == 100'
""",
    "vqadata[parquet]": """
vqadata convert world --to huggingface --out dataset
vqadata stats dataset | grep '48 questions'
""",
    "mutagen": _WORLD
    + """
vqa-mutagen mutate world --instances world/instances.json --out mutants
grep -q remove mutants/mutants.jsonl
vqa-mutagen restyle world --style waves --out restyled
vqa-mutagen paraphrase world --out reworded
""",
    "vqamodels": _WORLD
    + _CONFIG
    + """
vqamodels train run.toml
python -c 'import torch, vqamodels
assert vqamodels.nce_loss(torch.eye(3), torch.eye(3), torch.arange(3), temperature=0.01) < 1e-3'
""",
    "adapt": """
python -c 'import torch, vqa_adapt
x = torch.randn(64, 4)
assert vqa_adapt.MMDLoss()(x, x + 3) > vqa_adapt.MMDLoss()(x, x)'
""",
    "adapt[vqa]": _WORLD
    + _CONFIG
    + """
vqadata shapes --out target --images 6 --seed 1
vqamodels features target --extractor pixels:32 --out features
# After two steps, whether the model counts as collapsed is chance.
vqa-adapt train run.toml --target target/samples.jsonl --side image --out adapted 2> log ||
    grep 'the run collapsed' log
test -s adapted/report.html
""",
}

# PyPI's `mutagen` tags audio files.
AUDIO_JOB = """
touch song.mp3 && mid3v2 --song Title song.mp3
python -c 'import mutagen.id3; assert mutagen.id3.ID3("song.mp3")["TIT2"] == "Title"'
"""


def job(package):
    extras = (f"{package.folder}[{extra}]" for extra in package.extras.strip("[]").split(","))
    return _JOBS[package.folder] + "".join(_JOBS.get(extra, "") for extra in extras)
