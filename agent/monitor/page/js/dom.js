// Changes the document as little as possible, which keeps a reader's focus and selection.
// Whatever the agent sends is set as text.

/** @param {string} selector @param {ParentNode} [within] */
export function find(selector, within = document) {
  const element = within.querySelector(selector);
  if (!element) throw new Error(`the page has no ${selector}`);
  return /** @type {HTMLElement} */ (element);
}

/** @param {string} selector @param {string} text @param {ParentNode} [within] */
export function setText(selector, text, within) {
  const element = find(selector, within);
  if (element.textContent !== text) element.textContent = text;
}

/** Returns a new copy of a template's element. @param {string} selector */
export function instantiate(selector) {
  const template = /** @type {HTMLTemplateElement} */ (find(selector));
  return find("*", document.importNode(template.content, true));
}

/** Makes elements the children of parent, moving as few as it can. @param {Element} parent @param {Element[]} elements */
export function setChildren(parent, elements) {
  const wanted = new Set(elements);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  elements.forEach((element, i) => {
    if (parent.children[i] !== element) parent.insertBefore(element, parent.children[i] ?? null);
  });
}

/**
 * Gives list a copy of a template for each value, and reuses the one that had its key.
 * @template {{key: string}} T
 * @param {HTMLElement} list @param {string} template @param {T[]} values
 * @param {(item: HTMLElement, value: T) => void} drawItem
 */
export function drawList(list, template, values, drawItem) {
  const items = /** @type {HTMLElement[]} */ ([...list.children]);
  const byKey = new Map(items.map((item) => [item.dataset.key, item]));
  setChildren(list, values.map((value) => {
    const item = byKey.get(value.key) ?? instantiate(template);
    item.dataset.key = value.key;
    drawItem(item, value);
    return item;
  }));
}

/**
 * Calls change, and gives the focus back to the element that had it. If that is gone, its
 * section's heading gets it, so that Tab continues from there.
 * @param {() => void} change
 */
export function keepingFocus(change) {
  const focused = /** @type {HTMLElement} */ (document.activeElement ?? document.body);
  const heading = focused.closest("section")?.querySelector("h2");
  change();
  if (document.activeElement !== focused) (focused.isConnected ? focused : heading)?.focus({ preventScroll: true });
}
