//! Images that real tools have made and served.
