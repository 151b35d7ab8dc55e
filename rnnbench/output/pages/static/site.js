// Every page: its language, its matrices and its charts.
const askedLanguage = /[?&]lang=(zh|en)/.exec(location.search)?.[1];
const inChinese = (askedLanguage ?? navigator.language).startsWith("zh");

// A language that was asked for goes along to the next page.
const keepingLanguage = (href) => (askedLanguage ? href.replace(/^[^/#?]+\.html/, `$&?lang=${askedLanguage}`) : href);

function offerOtherLanguage() {
  const address = new URL(location);
  address.searchParams.set("lang", inChinese ? "en" : "zh");
  Object.assign(document.getElementById("language"), { href: address.search + address.hash, hidden: false });
}

if (inChinese) {
  document.getElementById("page").replaceChildren(document.getElementById("chinese").content);
  document.documentElement.lang = "zh-CN";
  document.title = `${document.querySelector("h1").textContent} · rnnbench`;
}
for (const link of document.links) link.setAttribute("href", keepingLanguage(link.getAttribute("href")));
offerOtherLanguage();

// Where a matrix does not fit, bring the release that matters into the middle of what is visible.
for (const heading of document.querySelectorAll(".matrix [data-matters]")) {
  const frame = heading.closest(".scroll");
  const names = frame.querySelector("th").getBoundingClientRect();
  const middle = (names.right + frame.getBoundingClientRect().right) / 2;
  frame.scrollLeft += heading.getBoundingClientRect().left - middle;
}

for (const plot of document.querySelectorAll(".plot")) {
  plot.addEventListener("keydown", (event) => {
    const points = [...plot.querySelectorAll(".point")];
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step) return;
    event.preventDefault();
    points[points.indexOf(event.target) + step]?.focus();
  });
}
