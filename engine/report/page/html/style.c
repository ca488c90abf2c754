/* The page's style sheet. */
#include "engine/report/page/html/page.h"

/* c0 to c5 tell lines and shares apart. */
static const char colours[] =
    ":root{color-scheme:light dark;--page:#f6f6f4;--card:#fff;--ink:#1c2024;--soft:#656b73;"
    "--rule:#e4e5e6;--good:#1c7c4a;--bad:#c22f36;--wait:#96640a;"
    "--c0:#2f6fd0;--c1:#e0772a;--c2:#1f9e89;--c3:#9467cf;--c4:#d1558a;--c5:#8b929b}\n"
    "@media(prefers-color-scheme:dark){:root{--page:#121417;--card:#1b1e22;--ink:#e7e9ec;"
    "--soft:#99a0aa;--rule:#2d3137;--good:#56c288;--bad:#f27a7f;--wait:#e0b04c;"
    "--c0:#6aa1f4;--c1:#f29a55;--c2:#45c2ad;--c3:#b392ea;--c4:#ea83af;--c5:#858d98}}\n"
    ".c0,.running,.right{--c:var(--c0)}.c1,.wrong{--c:var(--c1)}.c2{--c:var(--c2)}"
    ".c3{--c:var(--c3)}.c4{--c:var(--c4)}.c5{--c:var(--c5)}\n"
    ".finished{--c:var(--good)}.failed{--c:var(--bad)}.stopped{--c:var(--wait)}\n"
    ".truth{--c:#2fe08a}.found{--c:#ff4fd8}.other{--c:#b9bec6}\n";

static const char layout[] =
    "*{box-sizing:border-box;margin:0}\n"
    "body{background:var(--page);color:var(--ink);font:15px/1.5 Inter,system-ui,sans-serif;"
    "-webkit-text-size-adjust:100%;print-color-adjust:exact}\n"
    "main{max-width:1120px;margin:auto;padding:clamp(20px,4vw,44px) clamp(12px,3vw,24px)}\n"
    "h1{font-size:28px;line-height:1.2;font-weight:650;letter-spacing:-.02em;min-width:0}\n"
    "h2{font-size:18px;font-weight:600;margin-top:36px}h3{font-size:14px;font-weight:600}\n"
    "h1,h3,p,dt,figcaption{overflow-wrap:anywhere}b{font-weight:600}\n"
    ".note,small{color:var(--soft);font-size:13px;font-weight:400}\n"
    ".card{background:var(--card);border:1px solid var(--rule);border-radius:10px;padding:16px;"
    "min-width:0;break-inside:avoid}\n"
    "section>div{margin-top:12px}\n"
    ".grid,.halves,.frames{display:grid;gap:12px;"
    "grid-template-columns:repeat(auto-fill,minmax(min(100%,400px),1fr))}\n"
    ".halves{gap:16px 46px}\n"
    ".beside{display:flex;flex-wrap:wrap;gap:12px}.beside>*{flex:1 1 340px}"
    ".beside>.wide{flex:2 1 auto}\n"
    ".caption,.chart figcaption{display:flex;flex-wrap:wrap;gap:2px 16px;align-items:baseline}\n"
    ".caption>:first-child,.chart h3{margin-right:auto}\n"
    ".caption>.key,figcaption>.key{font-size:13px;color:var(--soft)}.key b{color:var(--ink)}\n"
    ".key::before{content:'';display:inline-block;width:9px;height:9px;border-radius:3px;"
    "margin-right:6px;background:var(--c)}\n";

static const char header[] =
    ".title{display:flex;gap:14px;align-items:center}\n"
    "#state{color:var(--c);background:color-mix(in srgb,var(--c) 13%,transparent);font-size:13px;"
    "font-weight:600;padding:2px 11px;border-radius:99px}\n"
    ".about{color:var(--soft);font-size:14px;margin-top:8px}\n"
    ".progress{height:4px;margin:18px 0 8px;background:var(--rule);border-radius:2px}\n"
    ".progress i{display:block;height:100%;background:var(--c);border-radius:2px}\n"
    "#message{margin-top:16px;padding:12px 16px;white-space:pre-wrap;border-radius:10px;"
    "border:1px solid var(--c);background:color-mix(in srgb,var(--c) 7%,var(--card))}\n"
    ".tiles{display:flex;flex-wrap:wrap;gap:12px;margin-top:20px}\n"
    ".tiles>div{flex:1 1 150px;background:var(--card);border:1px solid var(--rule);"
    "border-radius:10px;padding:12px 16px}\n"
    "dt{color:var(--soft);font-size:13px}"
    "dt+dd{font-size:26px;line-height:1.3;font-weight:600;letter-spacing:-.02em}\n";

static const char charts[] =
    ".chart{display:flex;flex-direction:column;justify-content:space-between}\n"
    ".chart:last-child:nth-child(odd){grid-column:1/-1}\n"
    ".plot{padding:18px 12px 22px 50px}\n"
    ".plot>svg{display:block;width:100%;height:180px}.plot svg{overflow:visible}\n"
    ".plot line{stroke:var(--rule);shape-rendering:crispEdges}.plot .base{stroke:var(--c5)}\n"
    ".plot text{fill:var(--soft);font-size:11px}.x{text-anchor:middle}.y{text-anchor:end}\n"
    "polyline,polygon,rect{vector-effect:non-scaling-stroke;stroke:var(--c);"
    "stroke-linejoin:round}\n"
    "polyline{fill:none;stroke-width:1.5}polygon{fill:var(--c);opacity:.25}\n"
    "circle{fill:var(--c);stroke:transparent;stroke-width:10}\n"
    ".bar{display:flex;gap:2px;height:14px;margin:8px 0 10px;border-radius:4px;overflow:hidden}\n"
    ".bar i{background:var(--c)}\n"
    ".verdict{margin-bottom:10px}.verdict b{display:block;font-size:18px}\n"
    ".verdict b::first-letter{text-transform:uppercase}\n";

static const char tables[] =
    "table{font-size:13px;font-variant-numeric:tabular-nums}th{font-weight:400}\n"
    ".rows{width:100%;border-collapse:collapse}h3+.rows{margin-top:8px}\n"
    ".rows tr+tr{border-top:1px solid var(--rule)}\n"
    ".rows tr>*{padding:5px 0 5px 12px;text-align:right}.rows td{white-space:nowrap}\n"
    ".rows tr>:first-child{padding-left:0;text-align:left}\n"
    ".rows td b{font-size:15px}.rows td small{display:block}\n"
    ".names tr>:first-child{overflow-wrap:anywhere}.rows .share{width:4.5em}\n"
    ".share,.foot,th[scope=col]:not(:first-child){color:var(--soft)}\n"
    ".scroll{overflow-x:auto;margin-top:12px}\n"
    ".matrix{border-spacing:2px;margin:auto;font-size:12px;white-space:nowrap}\n"
    ".matrix td{min-width:36px;height:30px;padding:0 3px;text-align:center;border-radius:3px}\n"
    ".matrix td:empty{background:var(--page)}.matrix tr:first-child td{background:none}\n"
    ".roomy{font-size:14px}.roomy td{min-width:76px;height:60px}\n"
    ".roomy tr:first-child td,.roomy .foot td{height:30px;min-width:0}\n"
    ".right,.wrong{background:color-mix(in srgb,var(--c) calc(var(--depth)*58%),var(--card))}\n"
    ".matrix [scope=row]{text-align:right;padding-right:6px;position:sticky;left:0;"
    "background:var(--card)}\n"
    ".matrix [scope=col]{vertical-align:bottom;padding-bottom:4px}\n"
    ".matrix bdi{display:inline-block;vertical-align:bottom;max-inline-size:min(11em,26vw);"
    "overflow:hidden;text-overflow:ellipsis;color:var(--ink)}\n"
    ".turned [scope=col] bdi{writing-mode:vertical-rl;rotate:180deg}\n";

static const char frames[] =
    ".frames{margin-top:12px}.long{grid-column:1/-1}.frames figcaption{margin-top:4px}\n"
    ".frame{position:relative;border-radius:6px;overflow:hidden}\n"
    ".frame img{display:block;width:100%;height:auto}\n"
    ".frame svg{position:absolute;inset:0;width:100%;height:100%}\n"
    "rect{fill:transparent;stroke-width:2}rect.other{stroke-width:1;stroke-dasharray:4 3}\n"
    ".captions{pointer-events:none;font-size:11px;font-weight:600;fill:#fff;stroke:#000b;"
    "stroke-width:3;stroke-linejoin:round;paint-order:stroke}\n"
    "@media(max-width:600px){.captions,.rows th small{display:none}"
    "rect{stroke-width:1}.card{padding:12px}}\n";

static const char settings[] =
    ".ini{columns:230px;column-gap:24px;font:12.5px/1.6 ui-monospace,Menlo,Consolas,monospace}\n"
    ".ini>div:not(:empty){break-inside:avoid;padding-bottom:14px}.ini *{font-size:inherit}\n"
    ".ini p{padding-left:2ch;text-indent:-2ch;white-space:pre-wrap}\n"
    "summary{cursor:pointer;font-size:13px}details .ini{margin-top:12px}\n";

void page_write_style(FILE *out)
{
    fprintf(out, "<style>\n%s%s%s%s%s%s%s</style>", colours, layout, header, charts, tables, frames,
            settings);
}
