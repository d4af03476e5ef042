"""Draw the README's picture of review.html: `python docs/draw_review.py NotoColorEmoji.ttf`.

The images are Google's Noto emoji, under the SIL Open Font License. It needs chromium.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont
from playwright.sync_api import sync_playwright

CLASSES = {
    "animal": range(0x1F400, 0x1F420),
    "food": range(0x1F345, 0x1F365),
    "vehicle": [*range(0x1F681, 0x1F689), *range(0x1F68A, 0x1F68F), *range(0x1F690, 0x1F69D)],
}
MISFILED = {0x1F415: "vehicle", 0x1F34A: "animal"}

font, picture = ImageFont.truetype(sys.argv[1], 109), Path(__file__).with_name("review.png")
with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
    for label, codes in CLASSES.items():
        for code in codes:
            image = Image.new("RGB", (160, 160), "white")
            ImageDraw.Draw(image).text((12, 16), chr(code), font=font, embedded_color=True)
            path = Path(home, "photos", MISFILED.get(code, label), f"{code:x}.png")
            path.parent.mkdir(parents=True, exist_ok=True)
            image.save(path)
    command = ["nnsel", "select", "photos", "--method", "label-noise", "--no-verdict"]
    subprocess.run([sys.executable, "-m", *command, "--out", "review"], cwd=home, check=True)
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 860, "height": 484}, offline=True)
    page.goto(Path(home, "review/review.html").as_uri())
    page.screenshot(path=picture)
Image.open(picture).quantize(256, Image.Quantize.FASTOCTREE).save(picture, optimize=True)
