// Loaded into asv's site. The commits of a history of builds are made up, so show their tags.
$(() => {
  const { get_commit_hash: hashOf, get_revision: revisionOf } = $.asv;
  // asv puts these names into its addresses too, where it splits them at "-" and ",".
  const tags = () => Object.entries($.asv.main_json.tags).filter(([tag]) => /^[\w.]+$/.test(tag));
  $.asv.get_commit_hash = (revision) => tags().find(([, own]) => own == revision)?.[0] ?? hashOf(revision);
  $.asv.get_revision = (name) => tags().find(([tag]) => tag === name)?.[1] ?? revisionOf(name);
});

// A graph opens on its first cases, with data or without. OPENING has some that have data.
function openOnData() {
  const name = location.hash.slice(1);
  if (Object.hasOwn(OPENING, name)) location.replace(`#${name}?${OPENING[name].map((own) => `p-case=${encodeURIComponent(own)}`).join("&")}`);
}
addEventListener("hashchange", openOnData);
openOnData();
