// What Python cannot do from the server, which is mainly to upload dropped files and folders.

let uploading = 0;

async function filesOf(entry) {
  if (entry.isFile) {
    return [[entry.fullPath.slice(1), await new Promise((done, failed) => entry.file(done, failed))]];
  }
  const reader = entry.createReader(), found = [];
  // A folder gives its entries a hundred at a time.
  for (let batch; (batch = await new Promise((done, failed) => reader.readEntries(done, failed))).length; ) {
    for (const child of batch) found.push(...(await filesOf(child)));
  }
  return found;
}

// `files` is a promise of [name, file] pairs. The page is notified when all have been sent.
async function upload(zone, files) {
  const drop = crypto.randomUUID().replaceAll("-", ""), refused = [];
  const {zone: name, maxBytes, maxFiles} = zone.dataset, bar = zone.querySelector("progress");
  uploading++;
  zone.classList.add("busy");
  try {
    const left = (await files).filter(([path]) => !path.split("/").some((part) => part.startsWith(".")));
    if (left.length > Number(maxFiles)) {
      left.length = 0;
      refused.push(["", "too_many"]);
    }
    Object.assign(bar, {max: left.length, value: 0});
    await Promise.all([1, 2, 3, 4].map(async () => {
      while (left.length) {
        const [path, file] = left.shift();
        const problem = file.size > Number(maxBytes) ? "too_large" : await send(drop, path, file);
        if (problem) refused.push([path, problem]);
        bar.value++;
      }
    }));
  } catch (error) {
    refused.push(["", error.message]);
  }
  while (!window.did_handshake) await new Promise((done) => setTimeout(done, 50));  // the page may be new
  uploading--;
  zone.classList.remove("busy");
  emitEvent("dropped", {zone: name, drop, refused: refused.slice(0, 20), n_refused: refused.length});
}

async function send(drop, name, body) {
  try {
    const answer = await fetch(`/upload?${new URLSearchParams({drop, name})}`, {method: "PUT", body});
    return answer.ok ? "" : String((await answer.json()).detail);
  } catch (error) {
    return error.message;
  }
}

const zoneOf = (event) => event.target.closest?.(".drop");

addEventListener("dragover", (event) => {
  event.preventDefault();  // otherwise a file dropped outside a zone would replace the app
  event.dataTransfer.dropEffect = zoneOf(event) ? "copy" : "none";
  zoneOf(event)?.classList.add("over");
});
addEventListener("dragleave", (event) => zoneOf(event)?.classList.remove("over"));
addEventListener("drop", (event) => {
  event.preventDefault();
  const zone = zoneOf(event);
  if (!zone) return;
  zone.classList.remove("over");
  const found = [...event.dataTransfer.items].filter((item) => item.kind === "file").map((item) => {
    const entry = item.webkitGetAsEntry(), file = item.getAsFile();
    return entry ? filesOf(entry) : [[file.name, file]];
  });
  upload(zone, Promise.all(found).then((lists) => lists.flat()));
});
addEventListener("click", (event) => {
  const kind = event.target.closest?.("[data-picks]")?.dataset.picks;
  if (!kind) return;
  zoneOf(event).querySelector(`input.${kind}`).click();
});
addEventListener("change", (event) => {
  if (event.target.type !== "file" || !event.target.files.length || !zoneOf(event)) return;
  upload(zoneOf(event), [...event.target.files].map((file) => [file.webkitRelativePath || file.name, file]));
  event.target.value = "";
});

// Send the coordinates of the scans that were clicked or circled. Rings and names around points do not count.
function emitPicked(event, emit) {
  const scans = (event?.points ?? []).filter((point) => point.data.hovertext);
  if (scans.length) emit({points: scans.map((point) => [point.x, point.y])});
}

addEventListener("beforeunload", (event) => uploading && event.preventDefault());

// Ignore the error from a plot that was replaced while it was being resized.
addEventListener("unhandledrejection", (event) => {
  if (event.reason?.message?.startsWith("Resize must be passed")) event.preventDefault();
});
