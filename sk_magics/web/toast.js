// Keeps a copy of the notices just above this script in a corner of the page, after their output has been emptied.
{
  const notices = document.currentScript?.previousElementSibling?.cloneNode(true);
  if (notices) {
    const corner = document.querySelector(".sk-notices") ?? document.body.appendChild(document.createElement("div"));
    corner.className = "sk-notices";
    corner.role = "status";
    corner.style.cssText = `position: fixed; right: 16px; bottom: 40px; z-index: 10000; max-width: 420px;
      font: 13px/1.5 var(--jp-ui-font-family, sans-serif); color: var(--jp-ui-font-color1, CanvasText);
      background: var(--jp-layout-color1, Canvas); box-shadow: 0 2px 12px rgb(0 0 0 / 25%)`;
    corner.append(notices);
    notices.onclick = () => notices.remove();
    setTimeout(notices.onclick, 12000);
  }
}
