// SPDX-License-Identifier: MIT
// Hover, zoom and search. Names reach the page only through textContent, so they stay text.
"use strict";
const root = document.documentElement;
const byId = (id) => document.getElementById(id);
const linesOf = (id) => byId(id).textContent.split("\n").slice(0, -1);
const [graph, layer, search, reset] = ["graph", "frames", "search", "reset"].map(byId);
const rowHeight = Number(graph.dataset.rowHeight);
const page = { base: Number(graph.getAttribute("y")), height: Number(root.getAttribute("height")) };

const names = linesOf("names").map((line) => {
    const [text, classes] = line.split("\t");
    return { text, classes, kind: classes.split(" ")[0], matches: false };
});

const states = ["running", "runnable", "blocked"];
const managedKinds = { jit: "JIT-compiled", interpreted: "interpreted" };
const isWall = byId("states") !== null;
const isComparison = graph.dataset.unit === "change";
const paths = linesOf("paths").map((line) => line.split(" ").map(Number));

// Returns every frame, each caller before its callees. flame_graph.cpp describes the data.
function framesOf(isShown) {
    const blank = (name, row, start) => ({ name, row, start, value: 0, self: 0, parts: [0, 0, 0] });
    const found = [blank({ text: "all", classes: "thread" }, 0, 0)];
    const chain = [found[0]];
    for (const [weight, kind, shared, ...rest] of paths) {
        const state = kind % states.length;
        const value = isShown(states[state], kind > state) ? weight : 0;
        chain.length = shared + 1;
        for (const id of rest) {
            chain.push(blank(names[id], chain.length, found[0].value));
            found.push(chain.at(-1));
        }
        for (const frame of chain) {
            frame.value += value;
            frame.parts[state] += value;
        }
        chain.at(-1).self += value;
    }
    return found;
}

let frames = framesOf(() => true);
let all = frames[0];
let zoomed = all;
const drawn = new WeakMap();

function add(parent, tag, attributes = {}, namespace = root.namespaceURI) {
    const element = parent.appendChild(document.createElementNS(namespace, tag));
    Object.entries(attributes).forEach(([key, value]) => element.setAttribute(key, value));
    return element;
}

const html = search.namespaceURI;
const overlay = add(root, "foreignObject", { id: "overlay", width: "100%", height: "100%" });
const tip = add(overlay, "div", { id: "tip", hidden: "" }, html);
const tipName = add(tip, "b", {}, html);
const tipAmount = add(tip, "span", {}, html);
const ruler = document.createElementNS(html, "canvas").getContext("2d");
ruler.font = `12px ${getComputedStyle(root).fontFamily}`;

const percent = (value, whole = all.value) => `${((100 * value) / whole).toFixed(2)}%`;

function amount(value) {
    const unit = graph.dataset.unit;
    const [number, word] = unit === "ns" ? [value / 1e6, "ms"] : [value, unit];
    const singular = number === 1 && word !== "ms";
    return `${number.toLocaleString("en-US")} ${singular ? word.slice(0, -1) : word}`;
}

function fitted(text, room) {
    const width = ruler.measureText(text).width;
    if (width <= room) {
        return text;
    }
    const letters = [...text];
    return letters.slice(0, Math.max((letters.length * (room - 10)) / width, 1)).join("") + "…";
}

function drawStates(box, frame) {
    let left = 0;
    frame.parts.forEach((part, state) => {
        const [x, width] = [percent(left, frame.value), percent(part, frame.value)];
        if (part > 0) {
            add(box, "rect", { class: states[state], x, width, height: "100%" });
        }
        left += part;
    });
    if (frame.name.kind in managedKinds) {
        add(box, "rect", { class: `${frame.name.kind} stripe`, y: 15, width: "100%", height: 3 });
    }
}

function draw() {
    const pixels = graph.width.baseVal.value;
    const boxes = document.createDocumentFragment();
    let rows = 0;
    for (const frame of frames) {
        const left = Math.max(frame.start - zoomed.start, 0) / zoomed.value;
        const share = Math.min((frame.start + frame.value - zoomed.start) / zoomed.value, 1) - left;
        if (frame.value === 0 || 100 * share < Number(graph.dataset.narrowest)) {
            continue;
        }
        const { text, classes, matches } = frame.name;
        const box = add(boxes, "svg", {
            class: classes + (matches ? " match" : "") + (frame.row < zoomed.row ? " caller" : ""),
            x: `${100 * left}%`,
            y: -(frame.row + 1) * rowHeight,
            width: `${100 * share}%`,
            height: rowHeight - 1,
        });
        add(box, "rect", { width: "100%", height: "100%", rx: 3 });
        if (isWall && classes !== "thread") {
            drawStates(box, frame);
        }
        if (share * pixels >= 32) {
            add(box, "text", { x: 5, y: 13 }).textContent = fitted(text, share * pixels - 8);
        }
        drawn.set(box, frame);
        rows = Math.max(rows, frame.row + 1);
    }
    layer.replaceChildren(boxes);

    // A zoom can bring deeper stacks into view. The root stays where it is on the screen.
    const growth = Math.max(rows - Number(graph.dataset.rows), 0) * rowHeight;
    const scroll = scrollY + page.base + growth - Number(graph.getAttribute("y"));
    graph.setAttribute("y", page.base + growth);
    root.setAttribute("height", page.height + growth);
    scrollTo(0, scroll);
}

function zoom(frame) {
    zoomed = frame;
    reset.hidden = frame === all;
    tip.hidden = true;
    draw();
}

// Names are full of punctuation, so the query may match as plain text too.
function matcher(query) {
    const plain = (text) => query !== "" && text.toLowerCase().includes(query.toLowerCase());
    try {
        const pattern = new RegExp(query, "i");
        return pattern.test("") ? plain : (text) => plain(text) || pattern.test(text);
    } catch {
        return plain;
    }
}

function find() {
    const query = search.value.trim();
    const matches = matcher(query);
    names.forEach((name) => (name.matches = matches(name.text)));
    // A match that stands on another is already counted.
    let matched = 0;
    let counted = 0;
    for (const frame of frames) {
        if (frame.name.matches && frame.start >= counted) {
            matched += frame.value;
            counted = frame.start + frame.value;
        }
    }
    byId("matched").textContent = query && (matched ? `${percent(matched)} matched` : "No match");
    root.classList.toggle("searching", query !== "");
    draw();
}

function chooseStates() {
    const wanted = root.querySelector("#states [name=state]:checked").value;
    const hasIdle = byId("idle").checked;
    frames = framesOf((state, isIdle) => (wanted || state) === state && (hasIdle || !isIdle));
    all = frames[0];
    zoom(all);
    find();
}

const frameAt = (event) => drawn.get(event.target.closest("svg"));

// The parts of a comparison's frame are its values after and before.
function change(frame) {
    const share = (side) => percent(frame.parts[side], all.parts[side] || 1);
    return `${share(1)} before · ${share(0)} after`;
}

function hover(event) {
    const frame = frameAt(event);
    tip.hidden = !frame;
    if (!frame) {
        return;
    }
    const zoomShare = zoomed !== all && frame.row > zoomed.row;
    tipName.textContent = frame.name.text;
    tipAmount.textContent = isComparison
        ? change(frame)
        : `${amount(frame.value)} · ${percent(frame.value)} of all` +
          (zoomShare ? ` · ${percent(frame.value, zoomed.value)} of the zoom` : "") +
          ` · ${percent(frame.self)} self` +
          (frame.name.kind in managedKinds ? ` · ${managedKinds[frame.name.kind]}` : "");
    frame.parts.forEach((part, state) => {
        tipAmount.textContent += isWall && part > 0 ? `\n${amount(part)} ${states[state]}` : "";
    });
    const area = root.getBoundingClientRect();
    const fitsBelow = event.clientY + 18 + tip.offsetHeight < Math.min(area.bottom, innerHeight);
    const left = Math.min(event.clientX - area.left + 12, area.width - tip.offsetWidth - 8);
    const top = event.clientY - area.top + (fitsBelow ? 18 : -10 - tip.offsetHeight);
    tip.style.cssText = `left: ${Math.max(left, 0)}px; top: ${Math.max(top, 0)}px`;
}

function press(event) {
    const isFindKey = event.key === "f" && (event.ctrlKey || event.metaKey);
    if (event.key === "Escape") {
        search.value = "";
        search.blur();
        zoom(all);
        find();
    } else if (isFindKey || (event.key === "/" && event.target !== search)) {
        event.preventDefault();
        search.focus({ preventScroll: true });
        search.select();
    }
}

if (all.value > 0) {
    root.classList.add("live");
    root.addEventListener("mousemove", hover);
    root.addEventListener("mouseleave", () => (tip.hidden = true));
    layer.addEventListener("click", (event) => zoom(frameAt(event) ?? zoomed));
    reset.addEventListener("click", () => zoom(all));
    search.addEventListener("input", find);
    byId("states")?.addEventListener("change", chooseStates);
    addEventListener("keydown", press);
    addEventListener("resize", draw);
    addEventListener("scroll", () => (byId("header").style.translate = `0 ${scrollY}px`));
    draw();
    scrollTo(0, page.height);
}
