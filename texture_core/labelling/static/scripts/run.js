// The button that runs the job, and how the run is going.

import { call } from "./api.js";
import { $, number, toast, write } from "./dom.js";
import { deliver } from "./outbox.js";
import { onUpdate, state, update } from "./state.js";

const OUTCOMES = {
  done: "The run has finished.",
  failed: "The run failed.",
  stopped: "The run was stopped.",
};

async function ask(name) {
  try {
    update({ job: { ...state.job, run: await call(name) } });
  } catch (failure) {
    toast(failure.message, "bad");
  }
}

export async function startRun() {
  await deliver();
  if (state.pending.length)
    return toast("Some labels are not saved yet, so the job was not run.", "bad");
  await ask("start_run");
  $("job").scrollIntoView({ block: "nearest" });
}

$("job-stop").addEventListener("click", () => ask("stop_run"));

let before;

onUpdate(() => {
  const { state: phase = "idle", stage, done, total, output = "" } = state.job.run;
  const isRunning = phase === "running";
  const going = `Running: ${stage || "starting"}${total ? `, ${number(done)} of ${number(total)}` : "…"}`;
  $("run").disabled = isRunning;
  $("job").hidden = phase === "idle";
  $("job").className = phase;
  $("job-stop").hidden = $("job-progress").hidden = !isRunning;
  $("job-output").hidden = !output;
  write($("job-state"), OUTCOMES[phase] ?? going);
  write($("job-output"), output);
  if (total) $("job-progress").value = done / total;
  else $("job-progress").removeAttribute("value");
  if (before === "running" && !isRunning) {
    toast(OUTCOMES[phase] ?? "", phase === "failed" ? "bad" : "");
    if (phase === "failed") $("job-output").scrollTop = $("job-output").scrollHeight;
  }
  before = phase;
});
