// One bubble that explains whatever has a `data-tip`: on hover, on focus and on a tap.

const bubble = document.getElementById("tip");
const MARGIN = 8;
let owner = null;

function show(target) {
  owner?.removeAttribute("aria-describedby");
  owner = target;
  bubble.hidden = !target;
  if (!target) return;
  bubble.textContent = target.dataset.tip;
  target.setAttribute("aria-describedby", "tip");
  const { left, right, top, bottom } = target.getBoundingClientRect();
  const { offsetWidth: width, offsetHeight: height } = bubble;
  const most = document.documentElement.clientWidth - width - MARGIN;
  bubble.style.left = `${Math.max(MARGIN, Math.min((left + right - width) / 2, most))}px`;
  bubble.style.top = `${top > height + 2 * MARGIN ? top - height - MARGIN : bottom + MARGIN}px`;
}

export function watchTips() {
  for (const type of ["pointerover", "focusin", "click"]) {
    document.addEventListener(type, ({ target }) => show(target.closest?.("[data-tip]")));
  }
  document.addEventListener("keydown", ({ key }) => key === "Escape" && show(null));
  const follow = () => show(owner === document.activeElement ? owner : null);
  document.addEventListener("scroll", follow, { capture: true, passive: true });
}
