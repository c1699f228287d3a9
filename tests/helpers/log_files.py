"""Build small log files from rows of text, and read them."""

from ids_core.io import Upload
from ids_core.monitoring import read_flow_log

START = 1_700_000_000
ZEEK_HEADER = "ts,id.orig_h,id.orig_p,id.resp_h,id.resp_p,proto,conn_state,history,orig_pkts,resp_pkts"
NFDUMP_HEADER = "ts,td,sa,sp,da,dp,pr,flg,ipkt,ibyt"
CIC_HEADER = (
    "Timestamp,Source IP,Source Port,Destination IP,Destination Port,Protocol,Flow Duration,Total Fwd Packets,"
    "Total Backward Packets,Total Length of Fwd Packets,Total Length of Bwd Packets,"
    "SYN Flag Count,RST Flag Count,PSH Flag Count,ACK Flag Count"
)


def make_log(header, rows, name="log.csv"):
    return Upload(name, "\n".join([header, *rows, ""]).encode())


def make_timed_log(header, rows, name="log.csv"):
    """Return a log whose `rows` get a first field with Unix times, a second apart."""
    return make_log(header, [f"{START + index}.5,{row}" for index, row in enumerate(rows)], name)


def read_rows(header, rows):
    return read_flow_log([make_timed_log(header, rows)]).to_frame()


def get_note_codes(log):
    return [note.code for note in log.notes]
