import subprocess

from tests.support.outside import program


def self_signed(folder, name="tls"):
    """Writes a certificate for 127.0.0.1 and its key, and returns their paths."""
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    request = ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=test"]
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([program("openssl"), *request, *files], check=True, capture_output=True)
    return certificate, key
