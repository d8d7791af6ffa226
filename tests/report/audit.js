// What is wrong with the text that a page shows: too small, too faint, out of its box, or on top of other text.
() => {
  const faults = [], boxes = [], range = document.createRange(), width = document.documentElement.clientWidth;
  const channels = colour => colour.match(/[\d.]+/g).map(Number);
  const luminance = colour => channels(colour).slice(0, 3).map(c => c / 255)
    .map(c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4)
    .reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0);
  const background = element => {
    const colour = getComputedStyle(element).backgroundColor;
    return channels(colour)[3] === 0 ? background(element.parentElement) : colour;
  };
  const legible = (element, style, label) => {
    const drawn = element instanceof SVGElement;
    const size = parseFloat(style.fontSize) * (drawn ? element.getScreenCTM().a : 1);
    if (size < 12) faults.push(`under 9 points: ${label}`);
    const behind = channels(style.backgroundColor)[3] === 0 ? background(element) : style.backgroundColor;
    const [dark, light] = [drawn ? style.fill : style.color, behind].map(luminance).sort((a, b) => a - b);
    if ((light + 0.05) / (dark + 0.05) < 4.5) faults.push(`too faint: ${label}`);
  };
  if (document.documentElement.scrollWidth > width) faults.push("the page scrolls sideways");
  for (const element of document.querySelectorAll(".mark, tr:first-child > td")) {
    const style = getComputedStyle(element, "::before");
    if (style.content !== "none" && element.checkVisibility()) legible(element, style, style.content);
  }
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode, element = node.parentElement, label = node.data.trim().slice(0, 60);
    if (!label || !element.checkVisibility()) continue;
    legible(element, getComputedStyle(element), label);
    const frame = element.closest("svg, td, th, p, li, summary, body").getBoundingClientRect();
    range.selectNodeContents(node);
    for (const box of range.getClientRects()) {
      const cut = element instanceof SVGElement && (box.top < frame.top - 1 || box.bottom > frame.bottom + 1);
      if (cut || box.left < Math.max(frame.left, 0) - 1 || box.right > Math.min(frame.right, width) + 1)
        faults.push(`overflows: ${label}`);
      boxes.push({box, label, node});
    }
  }
  boxes.sort((a, b) => a.box.top - b.box.top);
  boxes.forEach(({box, label, node}, i) => {
    for (let j = i + 1; j < boxes.length && boxes[j].box.top < box.bottom - 3; j++) {
      const other = boxes[j];
      if (other.node !== node && Math.min(box.right, other.box.right) - Math.max(box.left, other.box.left) > 1)
        faults.push(`overlap: ${label} | ${other.label}`);
    }
  });
  return {faults: [...new Set(faults)].slice(0, 20), texts: boxes.length};
}
