// "What is wrong for my model in my release, and should I move?" ANSWERS is from chooser.py.
(() => {
  const { builds, speeds } = ANSWERS;
  const byId = (id) => document.getElementById(id);
  const cases = Object.fromEntries(ANSWERS.cases.map((own) => [own.id, own]));
  const labels = builds.map((build) => build.label);
  const start = document.currentScript.dataset.start;
  const QUESTIONS = ["layer", "sparse", "optimiser", "mode", "export"];
  const FAR_SLOWER = 1.5;
  const faulty = (verdict) => verdict !== undefined && verdict !== "pass";
  const silent = (verdict) => verdict === "wrong" || verdict === "flaky";
  const worse = (a, b) => (faulty(b) && !faulty(a)) || (silent(b) && !silent(a));
  const _ = (text, values = {}) => ((inChinese && CHINESE[text]) || text).replace(/%\((\w+)\)s/g, (hole, name) => values[name] ?? hole);

  // Built from nodes and never from markup: labels and ids come from the builds.
  function element(tag, properties, ...children) {
    const node = Object.assign(document.createElement(tag), properties);
    node.append(...children);
    return node;
  }
  const note = (text) => element("p", { className: "muted small" }, text);
  const aside = (text) => element("span", { className: "muted" }, text);
  const badge = (kind, text) => element("span", { className: `badge ${kind}` }, text);
  const link = (id, text, part = "") => element("a", { href: keepingLanguage(cases[id].link + part) }, text);
  const modesInWords = (modes) => modes.map((mode) => _(ANSWERS.modes[mode] ?? mode)).join(_(", "));

  function line(ids, ...children) {
    const item = element("li", {}, ...children);
    item.dataset.cases = ids.join(" ");
    return item;
  }

  // The first `shown` items are in view, and the rest are folded.
  function panel(id, title, items, shown = 0) {
    const list = (own) => element("ul", { className: "plain" }, ...own);
    const folded = (summary, own) => element("details", {}, element("summary", {}, summary), list(own));
    const [heading, rest] = [`${title}${_(": ")}${items.length}`, items.slice(shown)];
    if (!shown) return element("div", { id, hidden: !items.length }, folded(heading, items));
    const more = rest.length ? [folded(_("%(count)s more", { count: rest.length }), rest)] : [];
    return element("div", { id }, element("h3", {}, heading), list(items.slice(0, shown)), ...more);
  }

  function concerns({ uses }, mine) {
    const fits = (question) => !mine[question] || !uses[question] || uses[question].includes(mine[question]);
    const inMode = (mode) => (mode === "export" ? mine.export !== "no" : !mine.mode || mode === mine.mode);
    // What shows in training too is not shown for its export's sake.
    const modes = uses.mode.length > 1 && mine.export !== "yes" ? uses.mode.filter((mode) => mode !== "export") : uses.mode;
    return ["layer", "sparse", "optimiser"].every(fits) && modes.some(inMode);
  }

  // The cases of one fault that fail alike make one line.
  function grouped(ids, verdictOf) {
    const groups = {};
    for (const id of ids) (groups[`${cases[id].link} ${silent(verdictOf(id))}`] ??= []).push(id);
    return Object.values(groups).sort((a, b) => silent(verdictOf(b[0])) - silent(verdictOf(a[0])));
  }

  function faultLines(ids, build, remark = () => "") {
    return grouped(ids, (id) => build.verdicts[id]).map((own) => {
      const { hits, harm, swept } = cases[own[0]];
      const verdict = build.verdicts[own[0]];
      const modes = [...new Set(own.flatMap((id) => cases[id].uses.mode))];
      return line(
        own,
        badge(verdict, _(ANSWERS.words[verdict])),
        " ",
        link(own[0], swept ? _("Some models among %(subject)s, for no named cause", { subject: _(swept) }) : _(hits)),
        silent(verdict) && harm ? _(": ") + _(harm) : "",
        _(". "),
        aside(`${modes.length < 3 ? `(${modesInWords(modes)})` : ""} ${remark(own)} `),
        ...(own.some((id) => cases[id].remedy || cases[id].cured) ? [link(own[0], _("Remedy"), "#remedy")] : []),
      );
    });
  }

  function inWords(id, how = "") {
    const { sentence, model, mode, variant } = cases[id].benchmark;
    return _(sentence, { model: _(model), mode: _(mode), how }) + (variant && ` (${_(variant)})`);
  }

  function benchmarkLine(id, build) {
    const causes = (build.causes[id] ?? []).flatMap((fault) => [_(": "), link(fault, _(cases[fault].hits))]);
    const verdict = build.verdicts[id];
    const why = causes.length ? causes : [_(": "), aside(_("no named fault explains it"))];
    return line([id], badge(verdict, _(ANSWERS.words[verdict])), " ", link(id, inWords(id)), ...why);
  }

  // What was not checked on a release is taken to be as on the next one where it was.
  let later = {};
  for (const build of [...builds].reverse()) {
    build.presumed = { ...later, ...build.verdicts };
    if (build.final) later = build.presumed;
  }

  function trouble(ids, verdictOf) {
    const groups = grouped(ids.filter((id) => faulty(verdictOf(id))), verdictOf);
    return { silent: groups.filter(([id]) => silent(verdictOf(id))).length, all: groups.length };
  }
  const lessTrouble = (a, b) => a.silent - b.silent || a.all - b.all;
  const wantedModes = (mine) => [...(mine.mode ? [mine.mode] : ["eager", "to_static", "static"]), ...(mine.export === "no" ? [] : ["export"])];

  // The best of the releases that have my modes, and beat mine on what was checked on both.
  function advised(now, faults, mine) {
    const needed = wantedModes(mine).filter((mode) => mode === mine.mode || now.modes.includes(mode));
    const overall = (build) => trouble(faults, (id) => build.presumed[id]);
    function helps(next) {
      const both = faults.filter((id) => now.verdicts[id] && next.verdicts[id]);
      const [before, after] = [now, next].map((build) => trouble(both, (id) => build.verdicts[id]));
      return lessTrouble(after, before) < 0 && lessTrouble(overall(next), overall(now)) < 0;
    }
    const able = builds.filter((next) => next.final && needed.every((mode) => next.modes.includes(mode)));
    return able.filter(helps).reverse().sort((a, b) => lessTrouble(overall(a), overall(b)))[0];
  }

  function verdict(now, best, faults, benchmarks, mine) {
    const here = trouble(faults, (id) => now.verdicts[id]);
    const unchecked = wantedModes(mine).filter((mode) => !now.modes.includes(mode));
    const said = [];
    if (unchecked.length) {
      const values = { build: now.label, modes: modesInWords(unchecked) };
      said.push(element("p", { id: "never" }, _("Nothing was checked on %(build)s %(modes)s, so it may be wrong there.", values)));
    }
    const counts = { build: now.label, silent: here.silent, loud: here.all - here.silent };
    said.push(element("p", {}, _("Faults of %(build)s that can hit your model: %(silent)s silently wrong, and %(loud)s that raise, crash or hang.", counts)));
    const advice = (headline, text) => said.push(element("p", { id: "advice" }, element("b", {}, headline), " ", text));
    if (best) {
      const { fixes, breaks } = changes(now, best, faults);
      const [repairs, brings] = [[fixes, now], [breaks, best]].map(([ids, build]) => trouble(ids, (id) => build.verdicts[id]));
      const values = { repairs: repairs.all, repairsSilent: repairs.silent, brings: brings.all, bringsSilent: brings.silent };
      advice(_("Take %(build)s.", { build: best.label }), _("It repairs %(repairs)s (%(repairsSilent)s silent), and brings %(brings)s (%(bringsSilent)s silent). For the rest, see each fault's remedy.", values));
      const [id, ratio] = shiftsBetween(now, best, benchmarks)?.find(([, ratio, confirmed]) => confirmed && ratio > FAR_SLOWER) ?? [];
      if (id) said.at(-1).append(" ", element("b", {}, _("The price:")), " ", inWords(id, howMuch(ratio)), _(". "));
    } else if (here.all) {
      const cured = trouble(faults.filter((id) => cases[id].cured), (id) => now.verdicts[id]).all;
      advice(_("No other release is better for you."), _("Stay, and apply the remedies of the faults that you meet. From Paddle 2.6 on, rnnbench's fixed layers cure %(cured)s of them.", { cured }));
    }
    return said;
  }

  function standing(now, faults, benchmarks) {
    const where = (among, test) => among.filter((id) => test(now.verdicts[id]));
    const unknown = grouped(faults.filter((id) => !now.verdicts[id] && faulty(now.presumed[id])), () => "").length;
    const build = now.label;
    return [
      panel("silent", _("Silently wrong on %(build)s", { build }), faultLines(where(faults, silent), now), 3),
      panel("loud", _("Raising, crashing or hanging"), faultLines(where(faults, (v) => faulty(v) && !silent(v)), now)),
      panel("benchmarks", _("Benchmarks that fail"), where(benchmarks, faulty).map((id) => benchmarkLine(id, now))),
      ...(unknown ? [note(_("Faults of later releases that could not be checked on %(build)s: %(unknown)s.", { build, unknown }))] : []),
    ];
  }

  // A release that was not timed borrows the figures of the last one of its line.
  function timed(label) {
    const minor = (text) => /^(\d+\.\d+)\.\w+$/.exec(text)?.[1];
    const every = speeds?.builds ?? [];
    return every.find((b) => b.label === label) ?? every.findLast((b) => minor(label) && minor(b.label) === minor(label));
  }

  // Each is an id, the new time over the old, whether that is confirmed, and where it was wrong.
  function shiftsBetween(from, to, benchmarks) {
    const [now, next] = [timed(from.label), timed(to.label)];
    const between = (a, b) => speeds?.moves.find(([earlier, later]) => earlier === a?.name && later === b?.name);
    const forwards = between(now, next);
    const [earlier, later, count, shifts] = forwards ?? between(next, now) ?? [];
    if (!count) return null;
    return shifts
      .filter(([id]) => benchmarks.includes(id))
      .map(([id, ratio, confirmed, wrong]) => [id, forwards ? ratio : 1 / ratio, confirmed, [earlier, later].filter((name, at) => wrong[at])])
      .sort((a, b) => Math.abs(Math.log(b[1])) - Math.abs(Math.log(a[1])));
  }

  function howMuch(ratio) {
    const values = { ratio: Math.max(ratio, 1 / ratio).toPrecision(3) };
    return ratio > 1 ? _("%(ratio)s times slower", values) : _("%(ratio)s times faster", values);
  }

  function speed(from, to, benchmarks) {
    const shifts = shiftsBetween(from, to, benchmarks);
    if (!shifts) return [note(_("No benchmark was timed on both %(old)s and %(new)s.", { old: from.label, new: to.label }))];
    const [now, next] = [timed(from.label), timed(to.label)];
    const side = (kind) =>
      shifts.filter(([, ratio]) => ratio > 1 === (kind === "slower")).map(([id, ratio, confirmed, wrongOn]) => {
        const marks = [
          badge(confirmed ? kind : "neutral", confirmed ? _("confirmed") : _("not confirmed")),
          ...wrongOn.map((build) => badge("wrong", _("wrong results on %(build)s", { build }))),
        ];
        return line([id], link(id, inWords(id, howMuch(ratio))), ...marks.flatMap((mark) => [" ", mark]), " ", aside(route(from, to, id)));
      });
    const [before, after] = [now, next].map(({ packaging: [wheel, python] }) => `${wheel}, Python ${python}`);
    const values = { old: now.label, new: next.label, where: speeds.where, notable: speeds.notable };
    return [
      panel("slower", _("It slows down"), side("slower"), 1),
      panel("faster", _("It speeds up"), side("faster"), 1),
      note(
        _("Speeds are of %(old)s and %(new)s, on %(where)s: changes of over %(notable)s and beyond the noise.", values) +
          (before === after ? "" : ` ${_("The packaging changes too:")} ${before} → ${after}`),
      ),
    ];
  }

  function route(now, next, id) {
    const [before, after] = [now.paths[id], next.paths[id]];
    return before && after && before !== after ? _('It runs as "%(new)s", and no longer as "%(old)s".', { old: _(before), new: _(after) }) : "";
  }

  function changes(now, next, faults) {
    const where = (test) => faults.filter((id) => test(now.verdicts[id], next.verdicts[id]));
    return {
      fixes: where((a, b) => faulty(a) && b === "pass"),
      breaks: where((a, b) => a && worse(a, b)),
      stays: where((a, b) => faulty(b) && a && !worse(a, b)),
      untried: where((a, b) => !a && faulty(b)),
      gone: where((a, b) => faulty(a) && !b),
    };
  }

  function move(now, next, faults, benchmarks) {
    if (now === next) return [note(_("Choose another build to see what a move would repair, break, speed up or slow down."))];
    const { fixes, breaks, stays, untried, gone } = changes(now, next, faults);
    function avoided(own) {
      const explained = (id) => now.causes[id]?.some((cause) => cases[cause].link === cases[own[0]].link);
      const inMode = (id) => own.some((fault) => fault.endsWith(`/${id.split("/")[1]}`));
      const id = Object.keys(now.paths).find((id) => explained(id) && inMode(id) && route(now, next, id));
      return id ? `${_("Not repaired but avoided.")} ${route(now, next, id)}` : "";
    }
    const values = { old: now.label, new: next.label };
    return [
      panel("fixes", _("It repairs"), faultLines(fixes, now, avoided), 1),
      panel("breaks", _("It breaks"), faultLines(breaks, next), 1),
      ...speed(now, next, benchmarks),
      panel("stays", _("Still failing on %(new)s", values), faultLines(stays, next)),
      panel("untried", _("Failing on %(new)s, and not checked on %(old)s", values), faultLines(untried, next)),
      panel("gone", _("Failing on %(old)s, and not checked on %(new)s", values), faultLines(gone, now)),
    ];
  }

  function answer() {
    const asked = new URLSearchParams(location.search);
    const unknown = [];
    function choose(id, fallback) {
      const [select, value] = [byId(id), asked.get(id) ?? fallback];
      select.value = value;
      if (select.selectedIndex < 0) {
        unknown.push(value);
        select.value = fallback;
      }
      return select.value;
    }
    const build = (id, fallback) => builds[labels.indexOf(choose(id, fallback))];
    const newest = builds.findLast((own) => own.final) ?? builds.at(-1);
    const mine = Object.fromEntries(QUESTIONS.map((id) => [id, choose(id, "")]));
    const ids = ANSWERS.cases.filter((own) => concerns(own, mine)).map((own) => own.id);
    const [benchmarks, faults] = [true, false].map((kind) => ids.filter((id) => "benchmark" in cases[id] === kind));
    const now = build("from", labels.includes(start) ? start : newest.label);
    const best = advised(now, faults, mine);
    const next = build("to", (best ?? newest).label);
    byId("unknown").textContent = unknown.length ? _("There are no results for %(asked)s, so the default is shown.", { asked: unknown.join(_(", ")) }) : "";
    byId("verdict").replaceChildren(...verdict(now, best, faults, benchmarks, mine));
    byId("faults").replaceChildren(...standing(now, faults, benchmarks));
    byId("move").replaceChildren(...move(now, next, faults, benchmarks));
    offerOtherLanguage();
  }

  for (const id of ["from", "to"]) byId(id).append(...labels.map((label) => new Option(label, label)));
  // Arrowing through a menu changes it many times, and makes one entry in the history.
  let changing = null;
  for (const select of byId("chooser").querySelectorAll("select")) {
    select.addEventListener("blur", () => (changing = null));
    select.addEventListener("change", () => {
      const asked = new URLSearchParams(location.search);
      asked.set("from", byId("from").value);
      select.value ? asked.set(select.id, select.value) : asked.delete(select.id);
      history[changing === select ? "replaceState" : "pushState"](null, "", `?${asked}`);
      changing = document.activeElement === select ? select : null;
      answer();
    });
  }
  // The address is the one truth. A browser restores the selects by itself, and after these events.
  for (const event of ["popstate", "pageshow"]) {
    addEventListener(event, () => {
      changing = null;
      setTimeout(answer);
    });
  }
  byId("chooser").hidden = false;
  answer();
})();
