// The workers, and what keeps any of them or their GPUs from work.
function workerRow({ name, inventory, draining, taken_out, busy_gpus = 0, busy_cpu_slots = 0 }) {
  const { cpu, cpu_slots = 0, gpus = [], labels = {}, problems = [] } = inventory;
  const models = new Map();
  const add = (hardware, count) => {
    const model = (hardware.simulated ? "simulated " : "") + hardware.model;
    if (count > 0) models.set(model, (models.get(model) ?? 0) + count);
  };
  add(cpu, cpu_slots);
  for (const gpu of gpus) add(gpu.hardware, 1);

  const quarantined = gpus.filter((gpu) => gpu.quarantine).length;
  const [busy, usable] = [busy_gpus + busy_cpu_slots, cpu_slots + gpus.length - quarantined];
  const states = [
    taken_out && span("pill bad", "taken out"),
    draining && span("pill doubt", "draining"),
    busy > 0 && span("pill live", "busy"),
    busy === 0 && usable > 0 && !taken_out && !draining && span("pill good", "free"),
    quarantined > 0 && span("pill bad", `${plural(quarantined, "GPU")} in quarantine`),
    gpus.some((gpu) => gpu.unchecked) && span("pill doubt", "unchecked GPU"),
  ];
  const notes = [
    taken_out,
    ...gpus.map(
      (gpu, index) => gpu.quarantine && `GPU ${index} is in quarantine: ${gpu.quarantine}`,
    ),
    ...gpus.map((gpu, index) => gpu.unchecked && `GPU ${index} is unchecked: ${gpu.unchecked}`),
    ...problems,
  ];
  return [
    name,
    joined(states, " "),
    [...models].map(([model, count]) => `${count} × ${model}`).join(", "),
    span("unbroken", `${busy} of ${Math.max(usable, busy)}`),
    Object.entries(labels)
      .map((label) => label.join("="))
      .join(", "),
    notes.filter(Boolean).map((note) => html("p", {}, withRunLinks(note))),
  ];
}

function workersView(workers) {
  const isWell = ({ taken_out, draining, inventory: { gpus = [] } }) =>
    !taken_out && !draining && !gpus.some((gpu) => gpu.quarantine || gpu.unchecked);
  const rows = workers.toSorted((a, b) => isWell(a) - isWell(b)).map(workerRow);
  const titles = ["worker", "state", "slots", "busy", "labels", "notes"];
  const summary = `${plural(rows.length - 8, "more worker")}`;
  return section(
    "workers",
    plural(workers.length, "worker"),
    rows.length > 0 && table(titles, rows.slice(0, 8)),
    rows.length > 8 && disclosure("workers", summary, () => table(titles, rows.slice(8))),
  );
}
