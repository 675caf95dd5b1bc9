FROM python:3.15-slim

RUN --mount=type=bind,target=/source pip install --no-cache-dir "/source[chem,plot]"

# Compiled kernels and matplotlib's list of fonts are cached in the home folder.
RUN useradd --create-home binsim
USER binsim
WORKDIR /home/binsim

EXPOSE 8765
HEALTHCHECK --interval=5s --timeout=8s --start-period=30s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8765); c.request('GET', '/health'); raise SystemExit(c.getresponse().status != 200)"]
# It listens on all the container's addresses. Which of the host's it gets is decided where the port is published.
CMD ["binsim", "serve", "--host", "0.0.0.0"]
