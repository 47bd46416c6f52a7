"use strict";
// Runs the markup of profiler.py. `predict` is the model, as export/javascript.py renders it.
function profiler({ start, inputs, views, bands, classifier, size }, predict) {
  const SLICE_MS = 12; // of work on the curves, after which the browser may move the slider on
  const MARGIN = 0.04; // of an axis, so that no curve runs along its edge
  const root = document.querySelector(".profiler");
  const one = selector => root.querySelector(selector);
  const all = selector => [...root.querySelectorAll(selector)];
  const readings = all(".readings > div"), choices = all(".shown"), zoom = one(".zoom");
  const stale = new Set(); // the inputs whose curves belong to earlier settings
  const drawn = new Map(); // what each chart shows, since drawing costs more than predicting
  let row = [...start], now, version = 0, working = false;

  // Axes

  const warped = (axis, value) => axis.log ? Math.log(Math.max(value, Number.MIN_VALUE)) : value;

  function placeOf(axis, value) {
    const low = warped(axis, axis.low);
    return (warped(axis, value) - low) / (warped(axis, axis.high) - low);
  }

  function valueAt(axis, place) {
    const value = warped(axis, axis.low) * (1 - place) + warped(axis, axis.high) * place;
    return axis.log ? Math.exp(value) : value;
  }

  function ticks(axis) {
    const [low, high] = [axis.low, axis.high].map(end => axis.log ? Math.log10(end) : end);
    const rough = (high - low) / 5, power = 10 ** Math.floor(Math.log10(rough));
    const step = axis.log ? Math.ceil(rough) : power * [1, 2, 5, 10].find(m => m * power >= rough);
    const first = Math.ceil(low / step), length = Math.floor(high / step) - first + 1;
    return Array.from({ length }, (_, k) => axis.log ? 10 ** ((first + k) * step) : (first + k) * step);
  }

  // It stays on the training range, where movement is easiest to see, unless it has to grow.
  function axisOf(view) {
    const ends = (point, keys) => keys.flatMap(key => view.outputs.map(k => point[key][k]));
    let values = [view.axis.low, view.axis.high];
    if (zoom.checked) {
      values = inputs.flatMap(input => input.curve ?? []).flatMap(point => ends(point, ["value"]));
      values.push(...ends(now, bands.flatMap(kind => [`${kind}_low`, `${kind}_high`])));
    }
    values = [...values, ...ends(now, ["value"])].filter(Number.isFinite);
    let low = values.reduce((a, b) => Math.min(a, b), Infinity);
    let high = values.reduce((a, b) => Math.max(a, b), -Infinity);
    if (!(high - low > 1e-12 * Math.abs(high))) ({ low, high } = view.axis);
    const axis = { low, high, log: view.axis.log && low > 0 && low < high / 100 };
    return { ...axis, low: valueAt(axis, -MARGIN), high: valueAt(axis, 1 + MARGIN) };
  }

  function numberText(value) {
    const rounded = Number(value.toPrecision(12)), plain = String(rounded);
    const powers = rounded.toExponential().replace("+", "");
    return plain.length > Math.max(6, powers.length) ? powers : plain;
  }

  // Its last zeros stay, so that it does not jump about while a slider moves.
  function readingText(value, digits) {
    if (!Number.isFinite(value)) return "–";
    if (classifier) return `${(100 * value).toFixed(1)}%`;
    const size = Math.abs(value);
    return size >= 10 ** (digits - 1) && size < 1e12 ? value.toFixed(0) : value.toPrecision(digits);
  }

  // The settings

  function valueOf(input, settings = row) {
    const cells = input.columns.map(column => settings[column]);
    if (!input.menu || Number.isNaN(cells[0])) return cells[0];
    if (!input.embedding) return cells.indexOf(1);
    // Levels without an effect share a row, so the one that is chosen comes first.
    const matches = level => input.embedding[level]?.[0] === cells[0];
    return [Number(input.menu.value), ...input.embedding.keys()].find(matches);
  }

  function settingText(input) {
    if (input.menu) return input.menu.selectedOptions[0].text;
    return input.gap?.checked ? input.gap.parentElement.textContent : numberText(valueOf(input));
  }

  function put(settings, input, value) {
    input.columns.forEach((column, k) => {
      const isLevel = input.menu && !Number.isNaN(value);
      settings[column] = isLevel ? (input.embedding?.[value][k] ?? +(k === value)) : value;
    });
  }

  function pointAt(settings) {
    return Object.fromEntries(Object.entries(predict(settings)).map(([key, v]) => [key, [...v]]));
  }

  function sliderValue({ slider, axis, whole, range: [low, high] }) {
    if (!axis.log) return slider.valueAsNumber;
    const value = Number(valueAt(axis, slider.valueAsNumber).toPrecision(3));
    return Math.min(Math.max(whole ? Math.round(value) : value, low), high);
  }

  function showControls(input, source) {
    const value = valueOf(input), { menu, slider, box, gap, axis } = input;
    if (menu) { menu.value = value; return; }
    if (gap) gap.checked = Number.isNaN(value);
    if (source !== box) box.value = Number.isNaN(value) ? "" : value;
    if (source !== slider && !Number.isNaN(value)) slider.value = axis.log ? placeOf(axis, value) : value;
    slider.setAttribute("aria-valuetext", settingText(input));
  }

  function set(input, value, source) {
    put(row, input, value);
    showControls(input, source);
    changed(inputs.filter(other => other !== input));
  }

  function setAll(settings) {
    row = [...settings];
    for (const input of inputs) showControls(input);
    changed(inputs);
  }

  function changed(affected) {
    now = pointAt(row);
    version++;
    showReadings();
    showFlag();
    for (const input of affected) stale.add(input);
    redraw();
  }

  // The prediction

  function showReadings() {
    const best = Math.max(...now.value);
    readings.forEach((reading, k) => {
      const [value, low, high] = ["value", "observation_low", "observation_high"].map(key => now[key]?.[k]);
      // Enough digits to tell the ends of a narrow band apart.
      const digits = Math.min(Math.max(Math.ceil(Math.log10(Math.abs(value) / (high - low))) + 2 || 5, 4), 12);
      for (const [name, number] of Object.entries({ value, low, high })) {
        const cell = reading.querySelector(`.${name}`);
        if (!cell) continue;
        cell.value = number;
        cell.textContent = readingText(number, digits);
      }
      reading.classList.toggle("unlikely", classifier && value < best);
    });
  }

  function showFlag() {
    const beyond = inputs.filter(input => valueOf(input) < input.range[0] || valueOf(input) > input.range[1]);
    const warning = !now.value.every(Number.isFinite) ? "The model has no prediction for these values."
      : beyond.length ? `Outside the data: beyond the training range of ${beyond.map(input => input.name).join(", ")}.`
      : now.novelty[0] > 1 ? "Outside the data: the training rows have no such combination."
      : "";
    one(".flag").textContent = warning || "Within the data.";
    one(".readout").classList.toggle("warning", warning !== "");
  }

  function remember() {
    const settings = [...row], line = one(".remembered tbody").insertRow();
    const restore = line.insertCell().appendChild(document.createElement("button"));
    restore.textContent = "Restore";
    restore.onclick = () => setAll(settings);
    const text = (reading, part) => reading.querySelector(part).textContent;
    line.insertCell().textContent = readings.map(r => `${text(r, ".name")} ${text(r, ".value")}`).join(", ")
      + (one(".warning") ? " (outside the data)" : "");
    line.insertCell().textContent = inputs
      .filter(input => !Object.is(valueOf(input), valueOf(input, start)))
      .map(input => `${input.name} ${settingText(input)}`)
      .join(", ") || "none";
    one(".remembered").hidden = false;
  }

  // The curves

  function redraw() {
    root.setAttribute("aria-busy", true);
    if (!working) requestAnimationFrame(work);
    working = true;
  }

  // Curves on the screen come first, the oldest of them first. Those that are folded away wait.
  function work() {
    const open = inputs.filter(input => !input.card.closest("details:not([open])"));
    const seen = new Set(open.filter(({ card }) => {
      const { top, bottom } = card.getBoundingClientRect();
      return bottom > 0 && top < innerHeight;
    }));
    const queue = [...stale].filter(input => open.includes(input)).sort((a, b) => seen.has(b) - seen.has(a));
    const deadline = performance.now() + SLICE_MS;
    while (queue.length && performance.now() < deadline) {
      const input = queue.shift(), settings = [...row];
      input.curve = input.values.map(value => { put(settings, input, value); return pointAt(settings); });
      stale.delete(input);
    }
    working = queue.length > 0;
    views.forEach((view, k) => {
      const axis = axisOf(view), shown = choices[k]?.checked ?? true;
      const state = [version, axis.low, axis.high].join();
      for (const input of working ? seen : open) {
        const element = input.views[k];
        element.hidden = !shown;
        if (!shown || stale.has(input) || drawn.get(element) === state) continue;
        draw(element, input, view.outputs, axis);
        drawn.set(element, state);
      }
    });
    root.setAttribute("aria-busy", working);
    if (working) requestAnimationFrame(work);
  }

  function draw(element, input, outputs, axis) {
    const pixel = place => Math.round(size * Math.min(Math.max(place, -9), 9)) || 0;
    const height = value => pixel(1 - placeOf(axis, value));
    const across = value => pixel(placeOf(input.axis, input.menu ? input.values.indexOf(value) : value));
    const points = input.curve
      .map((point, k) => ({ ...point, x: across(input.values[k]) }))
      .filter(point => outputs.every(output => Number.isFinite(point.value[output])));
    const corner = (point, key, output) => `${point.x},${height(point[key][output])}`;
    const path = (kind, steps) => steps.length ? `<path class="${kind}" d="${steps.join("")}"/>` : "";
    const line = (output, chosen) => points.map((point, k) => {
      const at = corner(point, "value", output), joined = !input.dotted && k > 0 && chosen(points[k - 1]);
      return chosen(point) ? joined ? ` ${at}` : `M${at} ${at}` : "";
    });
    const band = kind => {
      const [lows, highs] = ["low", "high"].map(end => points.map(p => corner(p, `${kind}_${end}`, outputs[0])));
      if (input.dotted) return lows.map((low, k) => `M${low} ${highs[k]}`);
      return [...lows, ...highs.reverse()].map((at, k) => (k ? " " : "M") + at);
    };
    const levels = ticks(axis), x = across(valueOf(input));
    const marked = x >= 0 && x <= size && now.value.every(Number.isFinite);
    element.querySelector("svg").innerHTML = [
      path("rules", levels.map(level => `M0,${height(level)}H${size}`)),
      ...bands.map(kind => path(`band ${kind}`, band(kind))),
      ...outputs.flatMap((output, k) => [
        path(`outside s${k}`, line(output, () => true)),
        path(`inside s${k}`, line(output, point => point.novelty[0] <= 1)),
      ]),
      path("cursor", marked ? [`M${x},0V${size}`] : []),
      path("marker", marked ? outputs.map(output => `M${x},${height(now.value[output])}h0`) : []),
    ].join("");
    element.querySelector(".y").innerHTML = levels
      .map(level => `<span style="bottom:${100 * placeOf(axis, level)}%">${numberText(level)}</span>`)
      .join("");
  }

  // The controls

  function dragTo(input, event) {
    const { left, width } = event.currentTarget.getBoundingClientRect(), { slider, axis, values } = input;
    const place = Math.min(Math.max((event.clientX - left) / width, 0), 1);
    if (input.menu) return set(input, values[Math.min(Math.floor(place * values.length), values.length - 1)]);
    slider.value = axis.log ? place : valueAt(axis, place);
    set(input, sliderValue(input));
  }

  all("figure").forEach((card, k) => {
    const input = inputs[k], find = selector => card.querySelector(selector);
    const [menu, slider, box, gap] = ["select", "[type=range]", "[type=number]", ".gap"].map(find);
    Object.assign(input, { card, menu, slider, box, gap, name: find("figcaption b").textContent });
    input.views = card.querySelectorAll(".view");
    for (const picture of card.querySelectorAll(".chart svg")) {
      picture.onpointerdown = event => picture.setPointerCapture(event.pointerId);
      picture.onpointermove = picture.onpointerup = event => {
        if (picture.hasPointerCapture(event.pointerId)) dragTo(input, event);
      };
    }
    if (menu) { menu.oninput = () => set(input, Number(menu.value)); return; }
    slider.oninput = () => set(input, sliderValue(input), slider);
    box.oninput = () => { if (box.value !== "") set(input, box.valueAsNumber, box); };
    box.onchange = () => showControls(input); // an unfinished number gives way to the one in use
    if (gap) gap.oninput = () => set(input, gap.checked ? NaN : sliderValue(input));
    showControls(input);
    if (!Number.isNaN(valueOf(input))) put(start, input, sliderValue(input)); // a round number
  });
  for (const control of [zoom, ...choices]) control.oninput = redraw;
  for (const fold of all("details")) fold.ontoggle = redraw;
  one(".reset").onclick = () => setAll(start);
  one(".remember").onclick = remember;
  setAll(start);
}
