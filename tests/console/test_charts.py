import re
from decimal import Decimal

from governance.console import charts
from governance.console.charts import Bar


def test_bars_are_drawn_to_scale_and_marked_near_and_over_the_limit():
    drawn = charts.bars("Days", [Bar("Mon", Decimal(5)), Bar("Tue", Decimal(17)), Bar("<b>", Decimal(20))], limit=20)
    found = re.findall(r'chart-bar chart-(\w+)"[^>]* height="([\d.]+)%"', drawn)
    assert found == [("plain", "25.00"), ("near", "85.00"), ("over", "100.00")]
    assert 'aria-label="Days. Highest: $20.00, &lt;b&gt;. Limit $20.00."' in drawn


def test_a_limit_far_above_the_data_is_named_and_not_drawn():
    for drawn in (charts.line("Cost", [(1, 0.0004)], limit=100), charts.histogram("Steps", [1, 2], 6, limit=5000)):
        assert "off the chart" in drawn
        assert "chart-limit" not in drawn


def test_a_long_line_is_thinned_and_keeps_its_peak():
    points = [(float(second), 100.0 if second == 7777 else 1.0) for second in range(20_000)]
    path = re.search(r'chart-line" d="([^"]+)"', charts.line("Rate", points))[1]
    assert path.count("V") <= charts.MAX_POINTS
    assert "V0.00" in path


def test_a_chart_of_nothing_says_so():
    assert "Nothing yet" in charts.bars("Days", [Bar("Mon", 0)], limit=0)
    assert "Nothing yet" in charts.line("Cost", [])
