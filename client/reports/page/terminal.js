// Output as a terminal would show it.
const PIECES = new RegExp(`(${ESCAPES.source}|[\\r\\n\\x08])`);
const WIDEST_JUMP = 500;

// `style` holds the classes of the text's colour, weight and underline.
function restyle(style, codes) {
  let [colour, bold, line] = style.split(" ");
  for (let i = 0; i < codes.length; i++) {
    const code = codes[i];
    if (code === 0) [colour, bold, line] = ["", "", ""];
    else if (code === 1 || code === 22) bold = code === 1 ? "bold" : "";
    else if (code === 4 || code === 24) line = code === 4 ? "underline" : "";
    else if (code === 39) colour = "";
    else if (code % 60 >= 30 && code % 60 <= 37) colour = `ansi${code % 10}`;
    else if (code === 38 || code === 48) {
      // Of the many colours, only the first sixteen have a shade for each theme.
      const basic = codes[i + 1] === 5 && codes[i + 2] < 16;
      if (code === 38) colour = basic ? `ansi${codes[i + 2] % 8}` : "";
      i += codes[i + 1] === 5 ? 2 : 4;
    }
  }
  return [colour, bold, line].join(" ");
}

// Lines of cells, each a letter and its style. A gap is a blank.
function play(text) {
  const lines = [[]];
  let [row, column, style] = [0, 0, ""];
  const moveDown = (count) => {
    row = Math.min(Math.max(row + count, 0), lines.length - 1);
  };
  text.split(PIECES).forEach((piece, index) => {
    const line = lines[row];
    if (index % 2 === 0) {
      for (const letter of piece) line[column++] = [letter, style];
    } else if (piece === "\n") {
      lines[++row] ??= [];
      column = 0;
    } else if (piece.length === 1) {
      column = piece === "\r" ? 0 : Math.max(column - 1, 0);
    } else if (/^.\[[\d;]*.$/s.test(piece)) {
      const [command, codes] = [piece.at(-1), piece.slice(2, -1).split(";").map(Number)];
      const count = codes[0] || 1;
      if (command === "m") style = restyle(style, codes);
      if ("AF".includes(command)) moveDown(-count);
      if ("BE".includes(command)) moveDown(count);
      if ("EF".includes(command)) column = 0;
      if (command === "C") column = Math.min(column + count, Math.max(column, WIDEST_JUMP));
      if (command === "D") column = Math.max(column - count, 0);
      if (command === "G") column = Math.min(count - 1, WIDEST_JUMP);
      if (command === "K" && codes[0] === 1) line.fill(undefined, 0, column + 1);
      else if (command === "K") line.length = Math.min(line.length, codes[0] ? 0 : column);
    }
  });
  while (lines.at(-1)?.length === 0) lines.pop();
  return lines;
}

// Its text, and that in runs of one style.
function lineOf(cells) {
  const runs = [];
  for (const cell of cells) {
    const [letter, style] = cell ?? [" ", ""];
    if (runs.at(-1)?.style !== style) runs.push({ style, text: "" });
    runs.at(-1).text += letter;
  }
  return { runs, text: runs.map((run) => run.text).join("") };
}

// The first line of a frame of pytest's own, as Python and as pytest write it.
const HARNESS =
  /^(?: {2}File "|)(?:\S*\/(?:_pytest|pluggy|muster_pytest)\/\S*|\S*\/pytest\/__main__\.py|<frozen (?:importlib|runpy)[^>]*>)(?:", line \d+,? in |:\d+: in )/;

// Marks those frames, with the source that follows them. Returns how many there are.
function markHarness(lines) {
  let [frames, inside] = [0, false];
  for (const line of lines) {
    const begins = HARNESS.test(line.text);
    if (begins) frames++;
    inside = begins || (inside && line.text.startsWith("    "));
    line.harness = inside;
  }
  return frames;
}

// Where to open the text: at the error that ended a traceback, at a compiler's first, or at the end.
function lineOfError(lines) {
  const isError = (line) => /^E( |$)/.test(line?.text ?? "");
  const raised = lines.findLast((line, index) => isError(line) && !isError(lines[index - 1]));
  const TOLD =
    /\berror:|most recent call first|: Failure$|^Fatal Python error|\bERROR: \w+Sanitizer/;
  const ended = lines.findLast((line) => /^[\w.]+(Error|Exception)\b/.test(line.text));
  return raised ?? lines.find((line) => TOLD.test(line.text)) ?? ended;
}

function outputView(text) {
  const lines = play(text).map(lineOf);
  const frames = markHarness(lines);
  const error = lineOfError(lines);
  for (const line of lines) {
    line.node = html(
      "span",
      { class: line === error && "error", hidden: line.harness && "" },
      line.runs.map((run) => (run.style.trim() ? span(run.style, run.text) : run.text)),
      "\n",
    );
  }
  const block = html(
    "pre",
    { tabindex: 0 },
    lines.map((line) => line.node),
  );
  // It has no size until it is in the page.
  const watcher = new ResizeObserver(() => {
    if (block.clientHeight === 0) return;
    block.scrollTop = error ? error.node.offsetTop - block.clientHeight / 2 : block.scrollHeight;
    watcher.disconnect();
  });
  watcher.observe(block);
  const reveal = (event) => {
    for (const line of lines) line.node.hidden = false;
    event.target.remove();
  };
  const label = `Show ${plural(frames, "frame")} of pytest's own`;
  return [block, frames > 0 && html("button", { class: "small", click: reveal }, label)];
}
