// The reward's code editor, which is Ace, with `params` completed and errors marked at their line.

import { el } from "../static/dom.js";

let loading;

function loadAce() {
  const added = (tag, attributes) => new Promise((onload) => document.head.prepend(el(tag, { ...attributes, onload })));
  return (loading ??= (async () => {
    await Promise.all([
      added("script", { src: "editor/ace.js" }),
      added("link", { rel: "stylesheet", href: "editor/css/ace.css" }),
    ]);
    ace.config.set("useStrictCSP", true);
    await Promise.all(["mode-python", "ext-language_tools"].map((name) => added("script", { src: `editor/${name}.js` })));
  })());
}

export async function codeEditor(text, params, onchange, onrun) {
  await loadAce();
  const element = el("div.editor");
  const editor = ace.edit(element, {
    value: text,
    mode: "ace/mode/python",
    theme: { cssClass: "ace-racecar" }, // studio.css colours it, in light and dark
    useWorker: false,
    wrap: true,
    minLines: 14,
    maxLines: 34,
    showPrintMargin: false,
    showFoldWidgets: false,
    enableKeyboardAccessibility: true, // Escape leaves it, so that Tab can indent
    textInputAriaLabel: "Reward function",
    enableBasicAutocompletion: [completer(params)],
    enableLiveAutocompletion: true,
  });
  let marker = null;
  editor.on("change", () => (mark(null), onchange(editor.getValue())));
  editor.commands.addCommand({ name: "check", bindKey: { win: "Ctrl-Enter", mac: "Command-Enter" }, exec: onrun });

  function mark(line, message) {
    editor.session.removeMarker(marker);
    editor.session.setAnnotations(line ? [{ row: line - 1, column: 0, type: "error", text: message }] : []);
    marker = line && editor.session.addMarker(new ace.Range(line - 1, 0, line - 1, Infinity), "faulty", "fullLine");
  }

  // Undo brings the old text back.
  const set = (changed) => editor.setValue(changed, -1);
  const insert = (words) => (editor.insert(words), editor.focus());
  return { element, mark, set, insert, destroy: () => editor.destroy() };
}

function completer(params) {
  return {
    triggerCharacters: ['"', "'"],
    getCompletions(editor, session, { row, column }, prefix, callback) {
      const isKey = /params(\[|\.get\()\s*["']\w*$/.test(session.getLine(row).slice(0, column));
      callback(null, isKey ? Object.entries(params).map(([value, docText], k) => ({ value, docText, score: -k })) : []);
    },
  };
}
