"""An OTLP collector on two free loopback ports, built from OpenTelemetry's own protocol definitions.

Prints its ports as a line of JSON, and then a line for each request. A request that has a field
which the definitions do not know is refused.
"""

import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import grpc
from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as messages
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2_grpc as service


def accept(request, path, headers):
    size = request.ByteSize()
    request.DiscardUnknownFields()
    assert request.ByteSize() == size, "the request has unknown fields"
    print(json.dumps({"path": path, "headers": headers, **json_format.MessageToDict(request)}), flush=True)
    response = messages.ExportLogsServiceResponse()
    response.partial_success.rejected_log_records = int(headers.get("reject", 0))
    return response


class Grpc(service.LogsServiceServicer):
    def Export(self, request, context):
        headers = dict(context.invocation_metadata())
        if "refuse" in headers:
            context.abort(grpc.StatusCode.UNAVAILABLE, "refused")
        return accept(request, "grpc", headers)


class Http(BaseHTTPRequestHandler):
    def do_POST(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers["content-length"]))
        if "refuse" in headers:
            return self.send_error(503)
        if headers.get("content-encoding") == "gzip":
            body = gzip.decompress(body)
        request = messages.ExportLogsServiceRequest()
        if headers["content-type"] == "application/json":
            answer = json_format.MessageToJson(accept(json_format.Parse(body, request), self.path, headers)).encode()
        else:
            assert headers["content-type"] == "application/x-protobuf"
            answer = accept(request.FromString(body), self.path, headers).SerializeToString()
        self.send_response(200)
        self.send_header("content-type", headers["content-type"])
        self.end_headers()
        self.wfile.write(answer)


rpc = grpc.server(ThreadPoolExecutor(1))
service.add_LogsServiceServicer_to_server(Grpc(), rpc)
web = HTTPServer(("127.0.0.1", 0), Http)
ports = {"grpc": rpc.add_insecure_port("127.0.0.1:0"), "http": web.server_port}
rpc.start()
print(json.dumps(ports), flush=True)
web.serve_forever()
