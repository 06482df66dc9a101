// The top of the page: what is being labelled, and whether all of it is saved.

import { $, counted, html, number, write } from "./dom.js";
import { lastChange } from "./editing.js";
import { discard } from "./outbox.js";
import { labelCount, onUpdate, pendingSteps, state } from "./state.js";

function trouble() {
  const { pending, outage, unsaved } = state;
  const failure = unsaved ?? outage;
  if (!failure) return "";
  const cause =
    {
      0: `The server does not answer. If it has stopped, start texture-core label again and open its address at port ${location.port}.`,
      403: "The server has started again. Open the new address that it printed, in this browser.",
    }[failure.status] ?? failure.message;
  const kept = `Not saved yet: ${counted(pending.length, "change")}. This browser keeps trying, and forgets nothing if you close it.`;
  return pending.length ? `${cause} ${kept}` : cause;
}

/** The last resort, for a server that will not come back at this port. */
function download() {
  const cell = (text) => `"${text.replace(/^[=+\-@'\s]/, "'$&").replaceAll('"', '""')}"`;
  const given = pendingSteps().filter(({ action }) => ["give", "clear"].includes(action));
  const labels = new Map(given.flatMap(({ ids, name = "" }) => ids.map((id) => [id, name])));
  const lines = [["id", "label"], ...labels].map((row) => `${row.map(cell).join(",")}\r\n`);
  const href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  html("a", { href, download: "unsaved-labels.csv" }).click();
}

$("download").addEventListener("click", download);
$("discard").addEventListener(
  "click",
  () => confirm("Discard the changes that are not saved?") && discard(),
);

onUpdate(() => {
  const { job, pending, unsaved } = state;
  const about = [
    job.target,
    `${number(labelCount())} of ${counted(job.items ?? 0, job.noun)} labelled`,
  ];
  write($("about"), job.ready ? about.filter(Boolean).join(" · ") : "");

  const phase = !pending.length ? "saved" : unsaved ? "unsaved" : "saving";
  const words = {
    saved: "All saved",
    saving: "Saving…",
    unsaved: `${counted(pending.length, "change")} not saved`,
  };
  $("saving").hidden = $("undo").hidden = !job.ready;
  $("saving").dataset.phase = phase;
  $("saving").title = job.file ?? "";
  write($("saving"), words[phase]);

  $("undo").disabled = !lastChange();
  $("undo").title = lastChange() ?? "";
  $("trouble").hidden = !trouble();
  $("download").hidden = $("discard").hidden = !pending.length;
  write($("trouble-text"), trouble());
});
