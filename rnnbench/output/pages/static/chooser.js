// "I am on X; what is wrong in it, and what would moving to Y change?" The data is from chooser.py.
(() => {
  const data = JSON.parse(document.getElementById("verdicts").textContent);
  const [from, to] = ["from", "to"].map((id) => document.getElementById(id));
  const labels = data.builds.map((build) => build.label);
  const defaults = { from: document.currentScript.dataset.start || labels.at(-1), to: labels.at(-1) };
  const faulty = (verdict) => verdict !== undefined && verdict !== "pass";
  const silent = (verdict) => verdict === "wrong" || verdict === "flaky";
  const ids = Object.keys(data.cases);
  const [benchmarks, faults] = [true, undefined].map((kind) => ids.filter((id) => data.cases[id].benchmark === kind));

  // Built from nodes and never from markup: labels and ids come from the builds.
  function element(tag, properties, ...children) {
    const node = Object.assign(document.createElement(tag), properties);
    node.append(...children);
    return node;
  }
  const note = (text) => element("p", { className: "muted small" }, text);
  const aside = (text) => element("span", { className: "muted" }, text);
  const badge = (kind, text) => element("span", { className: `badge ${kind}` }, text);
  const link = (id, text, part = "") => element("a", { href: `${data.cases[id].page}.html${part}` }, text);

  function line(own, ...children) {
    const item = element("li", {}, ...children);
    item.dataset.cases = own.join(" ");
    return item;
  }

  function panel(id, title, items) {
    const heading = element("h3", {}, `${title}: `, element("b", {}, `${items.length}`));
    return element("div", { id }, heading, element("ul", { className: "plain" }, ...items));
  }

  // One line for each fault among `chosen`, as it is on `build`. The silent ones come first.
  function faultLines(chosen, build, remark = () => "", tense = "") {
    const key = (id) => `${data.cases[id].page} ${build.verdicts[id]}`;
    const groups = [...new Set(chosen.map(key))].map((own) => chosen.filter((id) => key(id) === own));
    groups.sort((a, b) => silent(build.verdicts[b[0]]) - silent(build.verdicts[a[0]]));
    return groups.map((own) => {
      const { hits, harm } = data.cases[own[0]];
      const verdict = build.verdicts[own[0]];
      const modes = own.map((id) => data.cases[id].mode).join(", ");
      return line(
        own,
        badge(verdict, tense + data.words[verdict]),
        " ",
        link(own[0], hits),
        silent(verdict) && harm ? `: ${harm}. ` : ". ",
        aside(`In ${modes}.${remark(own)} `),
        ...(own.some((id) => data.cases[id].remedy) ? [link(own[0], "Remedy", "#remedy")] : []),
      );
    });
  }

  function benchmarkLine(id, build) {
    const causes = (build.causes[id] ?? []).flatMap((fault, n) => [n ? " and " : "", link(fault, fault.split("/")[1])]);
    const verdict = build.verdicts[id];
    const why = causes.length ? [", because of ", ...causes] : [aside(", and no named fault explains it")];
    return line([id], badge(verdict, data.words[verdict]), " ", link(id, id), ...why);
  }

  function here(now) {
    const where = (among, test) => among.filter((id) => test(now.verdicts[id]));
    const unchecked = now.unchecked ? ` ${now.unchecked} were not checked on it.` : "";
    return [
      panel("silent", `Silently wrong on ${now.label}`, faultLines(where(faults, silent), now)),
      panel("loud", `Crashing, raising or hanging on ${now.label}`, faultLines(where(faults, (v) => faulty(v) && !silent(v)), now)),
      panel("benchmarks", `Benchmarks that fail on ${now.label}`, where(benchmarks, faulty).map((id) => benchmarkLine(id, now))),
      note(`${where(ids, (v) => v === "pass").length} other cases are right on ${now.label}.${unchecked}`),
    ];
  }

  // A release that was not timed borrows the figures of the last one of its line.
  function timed(label) {
    const minor = (text) => /^(\d+\.\d+)\.\w+$/.exec(text)?.[1];
    const builds = data.speeds?.builds ?? [];
    return builds.find((b) => b.label === label) ?? builds.findLast((b) => minor(label) && minor(b.label) === minor(label));
  }

  function speeds(nowLabel, nextLabel) {
    const [now, next] = [timed(nowLabel), timed(nextLabel)];
    const between = (a, b) => data.speeds?.moves.find(([earlier, later]) => earlier === a?.name && later === b?.name);
    const forwards = between(now, next);
    const [, , count, shifts] = forwards ?? between(next, now) ?? [];
    if (!count) return [note(`Speed: no benchmark was timed on both ${nowLabel} and ${nextLabel}.`)];
    const side = (kind) =>
      shifts.flatMap(([id, laterOverEarlier, confirmed, wrong]) => {
        const ratio = forwards ? laterOverEarlier : 1 / laterOverEarlier;
        if (ratio > 1 !== (kind === "slower")) return [];
        const words = ` takes ${ratio.toFixed(2)}× the time that it takes on ${now.label}. `;
        const marks = [badge(confirmed && !wrong ? kind : "neutral", confirmed ? "confirmed" : "not yet confirmed")];
        const wrongOn = (forwards ? [now, next] : [next, now]).filter((_, at) => wrong[at]).map(({ label }) => label);
        if (wrongOn.length) marks.push(" ", badge("wrong", `wrong results on ${wrongOn.join(" and ")}`));
        return [line([id], link(id, id), words, ...marks)];
      });
    const [before, after] = [now, next].map(({ packaging: [wheel, python] }) => `${wheel} on Python ${python}`);
    return [
      panel("faster", `Faster on ${next.label}`, side("faster")),
      panel("slower", `Slower on ${next.label}`, side("slower")),
      note(
        `Speed: each of the ${count} benchmarks timed on ${now.label} and ${next.label} is set against itself ` +
          `(${data.speeds.where}). Changes are listed if they are over ${data.speeds.notable} and beyond the noise.` +
          (before === after ? "" : ` The packaging changes too: from ${before} to ${after}.`),
      ),
    ];
  }

  function move(now, next) {
    if (now === next) return [note("Choose another build to see what a move would repair, break, speed up or slow down.")];
    const where = (test) => faults.filter((id) => test(now.verdicts[id], next.verdicts[id]));
    const worse = (a, b) => (faulty(b) && !faulty(a)) || (silent(b) && !silent(a));
    const rerouted = benchmarks.filter((id) => now.paths[id] && next.paths[id] && now.paths[id] !== next.paths[id]);
    function byAnotherRoute(own) {
      const explained = (id) => now.causes[id]?.some((cause) => data.cases[cause].page === data.cases[own[0]].page);
      const id = rerouted.find((id) => explained(id) && own.some((fault) => data.cases[fault].mode === data.cases[id].mode));
      return id ? ` Not repaired but avoided: ${id} now runs as "${next.paths[id]}".` : "";
    }
    const untried = (own) => (own.some((id) => id in now.verdicts) ? "" : ` It does not run on ${now.label}.`);
    const gone = ids.filter((id) => id in now.verdicts && !(id in next.verdicts)).length;
    function route(id) {
      const ratio = timed(next.label)?.ratios[id];
      const cost = ratio ? ` It takes ${ratio.toPrecision(3)}× the time of eager mode on ${data.speeds.yardstick}.` : "";
      return line([id], link(id, id), ` runs as "${next.paths[id]}", and no longer as "${now.paths[id]}".${cost}`);
    }
    return [
      panel("breaks", `Newly failing on ${next.label}`, faultLines(where(worse), next, untried)),
      panel("fixes", `No longer failing on ${next.label}`, faultLines(where((a, b) => faulty(a) && b === "pass"), now, byAnotherRoute, `on ${now.label}: `)),
      panel("stays", `Still failing on ${next.label}`, faultLines(where((a, b) => faulty(b) && !worse(a, b)), next)),
      ...(rerouted.length ? [panel("routes", `Done in another way on ${next.label}`, rerouted.map(route))] : []),
      ...(gone ? [note(`${gone} cases do not run on ${next.label}: their API is absent, or they were not tried.`)] : []),
      ...speeds(now.label, next.label),
    ];
  }

  function answer() {
    const asked = new URLSearchParams(location.search);
    const unknown = [];
    const [now, next] = [from, to].map((select) => {
      const label = asked.get(select.id) ?? defaults[select.id];
      if (!labels.includes(label)) unknown.push(label);
      select.selectedIndex = labels.indexOf(labels.includes(label) ? label : labels.at(-1));
      return data.builds[select.selectedIndex];
    });
    document.getElementById("unknown").textContent = unknown.length
      ? `There are no results for ${unknown.join(" or ")}, so ${labels.at(-1)} is shown in its place.`
      : "";
    document.getElementById("faults").replaceChildren(...here(now));
    document.getElementById("move").replaceChildren(...move(now, next));
  }

  for (const select of [from, to]) {
    select.append(...labels.map((label) => new Option(label)));
    select.addEventListener("change", () => {
      const chosen = { from: labels[from.selectedIndex], to: labels[to.selectedIndex] };
      history.pushState(null, "", `?${new URLSearchParams(chosen)}`);
      answer();
    });
  }
  // The address is the one truth. A browser restores the selects by itself, and after these events.
  for (const event of ["popstate", "pageshow"]) addEventListener(event, () => setTimeout(answer));
  document.getElementById("chooser").hidden = false;
  answer();
})();
