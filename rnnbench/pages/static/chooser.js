// "I am on X; what is wrong in it, and what would moving to Y change?"
(() => {
  const data = JSON.parse(document.getElementById("verdicts").textContent);
  const [from, to] = ["from", "to"].map((id) => document.getElementById(id));
  const faulty = (verdict) => verdict !== undefined && verdict !== "pass";
  const quiet = (verdict) => verdict === "wrong" || verdict === "flaky";

  // Built from nodes and never from markup: labels and ids come from the builds.
  function element(tag, properties, ...children) {
    const node = Object.assign(document.createElement(tag), properties);
    node.append(...children);
    return node;
  }

  function panel(id, title, ids, verdicts) {
    ids.sort((a, b) => quiet(verdicts[b]) - quiet(verdicts[a]));
    const items = ids.map((caseId) =>
      element(
        "li",
        {},
        element("a", { href: `${data.pages[caseId]}.html` }, caseId.replace("faults/", "")),
        " ",
        element("span", { className: `badge ${verdicts[caseId]}` }, data.words[verdicts[caseId]]),
      ),
    );
    const heading = element("h3", {}, element("b", {}, `${ids.length}`), ` ${title}`);
    return element("div", { id }, heading, element("ul", { className: "plain" }, ...items));
  }

  function answer() {
    const [[nowLabel, now], [nextLabel, next]] = [from, to].map((s) => data.builds[s.selectedIndex]);
    const where = (test) => Object.keys(data.pages).filter((id) => test(now[id], next[id]));
    const panels = [panel("faults", `failing on ${nowLabel}`, where(faulty), now)];
    if (from.selectedIndex !== to.selectedIndex) {
      panels.push(
        panel("fixes", `fixed in ${nextLabel}`, where((a, b) => faulty(a) && b === "pass"), next),
        panel("breaks", `newly failing on ${nextLabel}`, where((a, b) => faulty(b) && !faulty(a)), next),
      );
      const gone = where((a, b) => a !== undefined && b === undefined).length;
      if (gone) {
        const text = `${gone} cases do not run on ${nextLabel}: their API is absent, or they were not tried.`;
        panels.push(element("p", { className: "muted small" }, text));
      }
    }
    document.getElementById("answers").replaceChildren(...panels);
  }

  const labels = data.builds.map(([label]) => label);
  const start = labels.indexOf(document.currentScript.dataset.start);
  for (const select of [from, to]) {
    select.append(...labels.map((label) => new Option(label)));
    select.selectedIndex = select === from && start >= 0 ? start : labels.length - 1;
    select.addEventListener("change", answer);
  }
  document.getElementById("chooser").hidden = false;
  answer();
})();
