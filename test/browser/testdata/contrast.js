// Lists the visible text with a contrast below WCAG's 4.5:1, and the lines below its 3:1.
(() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (color) => {
    canvas.fillStyle = color;
    canvas.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data]
      .map((n) => n / 255).map((n) => (n <= 0.04045 ? n / 12.92 : ((n + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  };
  const background = (e) => {
    const color = getComputedStyle(e).backgroundColor;
    return color === "rgba(0, 0, 0, 0)" ? background(e.parentElement) : color;
  };
  const contrast = (e, property) => {
    const pair = [luminance(getComputedStyle(e)[property]), luminance(background(e))];
    return (Math.max(...pair) + 0.05) / (Math.min(...pair) + 0.05);
  };
  const hasText = (e) => [...e.childNodes].some((n) => n.nodeType === Node.TEXT_NODE && n.data.trim());
  const texts = [...document.querySelectorAll("body *")].filter((e) => e.checkVisibility() && hasText(e));
  const lines = [...document.querySelectorAll("#links path, .line")];
  return [...texts.filter((e) => contrast(e, "color") < 4.5), ...lines.filter((e) => contrast(e, "stroke") < 3)].map((e) => e.outerHTML);
})()
