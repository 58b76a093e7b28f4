"""Results as text, figures, pages and CSV files. Nothing is computed here.

One of the `views` turns a result into `blocks` and charts. `drawing` gives the charts to matplotlib
and `interactive` to plotly, and `page` puts everything into HTML.
"""
