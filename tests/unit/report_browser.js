// SPDX-License-Identifier: MIT
// Uses the flame graph of report_readers.cpp as a person would, and leaves a verdict in the page.
(() => {
    const one = (selector) => document.querySelector(selector);
    const boxes = (selector = "") => [...document.querySelectorAll(`#frames svg${selector}`)];
    const box = (label) => boxes().find((each) => each.textContent.startsWith(label));
    const width = (label) => Math.round(parseFloat(box(label).getAttribute("width")));
    const height = () => Number(document.documentElement.getAttribute("height"));
    const colour = (label) => getComputedStyle(box(label)).fill.match(/\d+/g).map(Number);

    // The event goes to whatever is on top at that spot.
    function point(type, element) {
        const { left, top } = (element.firstElementChild ?? element).getBoundingClientRect();
        const spot = { clientX: left + 8, clientY: top + 8, bubbles: true };
        document.elementFromPoint(left + 8, top + 8).dispatchEvent(new MouseEvent(type, spot));
    }

    function searchFor(query) {
        one("#search").value = query;
        one("#search").dispatchEvent(new Event("input"));
        return one("#matched").textContent;
    }

    function expect(what, actual, expected) {
        if (actual !== expected) {
            throw new Error(`${what} is ${actual}, not ${expected}`);
        }
    }

    function use() {
        expect("the number of scripts", document.querySelectorAll("script").length, 2);
        expect("kernel frames being blue", colour("sys_read")[2] > colour("sys_read")[0], true);
        expect("user frames being warm", colour("main")[0] > colour("main")[2], true);
        point("mousemove", box("helper"));
        expect("the tip", one("#tip").textContent, "helper5,500 samples · 55.00% of all · 55.00% self");

        point("click", box("libc"));
        expect("the zoomed frame's width", width("libc"), 100);
        expect("its callee's width", width("sys_read"), 100);
        expect("its sibling", box("helper"), undefined);
        point("click", one("#reset"));
        expect("the width after a reset", width("libc"), 30);

        expect("a recursive match", searchFor("WORK"), "66.01% matched");
        expect("a pattern", searchFor("^(main|helper)$"), "85.00% matched");
        expect("the highlighted frames", boxes(".match").length, 2);
        expect("plain text", searchFor("so.6+0x"), "30.00% matched");
        expect("a broken pattern", searchFor("[trunc"), "10.00% matched");
        expect("a missing name", searchFor("nothing"), "No match");
        dispatchEvent(new KeyboardEvent("keydown", { key: "Escape" }));
        expect("the search after Escape", one("#matched").textContent, "");

        const before = height();
        point("click", boxes(".native").find((each) => each.textContent.startsWith("a;")));
        expect("the awkward name", box("a;").textContent, 'a;b "c\\" </text>]]><script>&amp;{} é?');
        expect("the frames in the zoom", boxes().length, 9);
        expect("the page having grown", height() > before, true);
    }

    function useStates() {
        const choose = (selector) => one(`#states ${selector}`).click();
        const parts = (label) =>
            [...box(label).querySelectorAll("rect[class]")].map((part) => part.classList[0]).join();
        expect("the states of a caller", parts("main"), "running,runnable,blocked");
        point("mousemove", box("helper"));
        expect("the tip", one("#tip").textContent.split("\n").slice(1).join(), "40 ms running,15 ms runnable");
        choose("[value=blocked]");
        expect("a frame that only ran", box("helper"), undefined);
        expect("the states that are left", parts("main"), "blocked");
        expect("the share of the blocked time", width("libc"), 67);
        choose("#idle");
        expect("an idle thread's frame", box("[truncated]"), undefined);
        expect("the share without that", width("libc"), 86);
        choose("[value='']");
        expect("the share of all states", width("libc"), 33);
    }

    function useKinds() {
        const strongest = (label) => "rgb"[colour(label).indexOf(Math.max(...colour(label)))];
        expect("the colours", ["main", "Cart.sum", "sys_read"].map(strongest).join(), "r,g,b");
        const [red, green, blue] = colour("run");
        expect("interpreted frames being violet", blue > red && red > green, true);
        point("mousemove", box("Cart.sum"));
        expect("the tip's end", one("#tip").textContent.split(" · ").at(-1), "JIT-compiled");
    }

    const verdict = document.createElementNS(document.documentElement.namespaceURI, "desc");
    try {
        (one("#states") ? useStates : one("#legend .jit") ? useKinds : use)();
        verdict.textContent = "passed";
    } catch (error) {
        verdict.textContent = error.stack;
    }
    document.documentElement.append(verdict);
})();
