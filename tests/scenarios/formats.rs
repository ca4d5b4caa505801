//! Each kind of file, read whole and located.

use crate::kit::*;

async fn read(user: &User, name: &str, bytes: impl Into<Vec<u8>>) -> String {
    let document = user.upload(name, bytes).await;
    assert_eq!(
        (text(&document["status"]), &document["warning"]),
        ("ready", &Value::Null),
        "{document}"
    );
    user.get(&format!("/api/documents/{}/text", text(&document["id"]))).await.text()
}

async fn located(user: &User, query: &str) -> Value {
    user.search(query, "keyword").await[0]["location"].take()
}

#[tokio::test]
async fn word_keeps_numbers_notes_boxes_and_tables_and_drops_what_was_deleted() {
    let world = World::start().await;
    let run = |text: &str| format!("<w:r><w:t>{text}</w:t></w:r>");
    let cell = |settings: &str, text: &str| {
        format!("<w:tc><w:tcPr>{settings}</w:tcPr><w:p>{}</w:p></w:tc>", run(text))
    };
    let row = |cells: [String; 3]| format!("<w:tr>{}</w:tr>", cells.concat());
    let item = |level: u8, text: &str| {
        format!(
            r#"<w:p><w:pPr><w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="1"/></w:numPr></w:pPr>{}</w:p>"#,
            run(text)
        )
    };
    let text_box = format!("<w:txbxContent><w:p>{}</w:p></w:txbxContent>", run("Boxed."));
    let body = [
        format!(r#"<w:p><w:pPr><w:pStyle w:val="Titre1"/></w:pPr>{}</w:p>"#, run("Terms")),
        item(0, "Payment"),
        item(1, "Monthly."),
        format!(
            r#"<w:p>{}<w:del>{}</w:del><w:ins>{}</w:ins><w:r><w:footnoteReference w:id="2"/><w:commentReference w:id="2"/></w:r></w:p>"#,
            run("Notice is "),
            run("ten"),
            run("30 days.")
        ),
        format!(
            "<w:p><mc:AlternateContent><mc:Choice>{text_box}</mc:Choice><mc:Fallback>{text_box}</mc:Fallback></mc:AlternateContent></w:p>"
        ),
        "<w:tbl>".to_owned(),
        row(["Zone", "Size", "Fee"].map(|text| cell("", text))),
        row([cell(r#"<w:vMerge w:val="restart"/>"#, "North"), cell("", "S"), cell("", "5")]),
        row([cell("<w:vMerge/>", ""), cell("", "L"), cell("", "9")]),
        "</w:tbl>".to_owned(),
    ];
    let level = |pattern: &str, format: &str| {
        format!(r#"<w:lvl><w:numFmt w:val="{format}"/><w:lvlText w:val="{pattern}"/></w:lvl>"#)
    };
    let numbering = format!(
        r#"<w:abstractNum w:abstractNumId="0">{}{}</w:abstractNum><w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>"#,
        level("%1.", "decimal"),
        level("%1(%2)", "lowerLetter")
    );
    let parts = [
        ("word/document.xml", "w:document", &*body.concat()),
        (
            "word/styles.xml",
            "w:styles",
            r#"<w:style w:styleId="Titre1"><w:name w:val="heading 1"/></w:style>"#,
        ),
        (
            "word/footnotes.xml",
            "w:footnotes",
            &format!(r#"<w:footnote w:id="2"><w:p>{}</w:p></w:footnote>"#, run("In writing.")),
        ),
        ("word/numbering.xml", "w:numbering", &numbering),
        (
            "word/comments.xml",
            "w:comments",
            &format!(r#"<w:comment w:id="2"><w:p>{}</w:p></w:comment>"#, run("Too long?")),
        ),
    ];
    let links = [("styles", 1), ("footnotes", 2), ("numbering", 3), ("comments", 4)]
        .map(|(kind, to)| (parts[0].0, kind, parts[to].0));
    let user = world.user().await;

    let expected = "# Terms\n\n1. Payment\n\n1(a) Monthly.\n\nNotice is 30 days.\n\nNote: In writing.\n\nComment: Too long?\n\nBoxed.\n\n\
        Zone | Size | Fee\nZone: North | Size: S | Fee: 5\nZone: North | Size: L | Fee: 9";
    assert_eq!(read(&user, "قرارداد 契約.docx", office(&parts, &links)).await.trim(), expected);
    assert_eq!(located(&user, "notice").await, json!({"heading": "Terms"}));
    assert_eq!(user.search("契約", "keyword").await[0]["title"], "قرارداد 契約.docx");
}

/// Two sheets, the second with a title above its header.
pub fn workbook() -> Vec<u8> {
    let words =
        |at: &str, text: &str| format!(r#"<c r="{at}" t="inlineStr"><is><t>{text}</t></is></c>"#);
    let number =
        |at: &str, style: u8, value: &str| format!(r#"<c r="{at}" s="{style}"><v>{value}</v></c>"#);
    let row =
        |number: u8, cells: &[String]| format!(r#"<row r="{number}">{}</row>"#, cells.concat());
    let first = format!("<sheetData>{}</sheetData>", row(1, &[words("A1", "See Sales.")]));
    let rows = [
        row(1, &[words("A1", "Sales in March")]),
        row(3, &[words("A3", "Day"), words("B3", "Share"), words("C3", "Total")]),
        row(
            4,
            &[
                number("A4", 1, "45352"),
                number("B4", 2, "0.07"),
                number("C4", 0, "0.30000000000000004"),
            ],
        ),
        row(
            5,
            &[
                words("A5", "Zanzibar"),
                r#"<c r="B5"><f>B4*2</f></c>"#.to_owned(),
                number("C5", 0, "12"),
            ],
        ),
    ];
    let parts = [
        (
            "xl/workbook.xml",
            "workbook",
            r#"<sheets><sheet name="Cover" sheetId="1" r:id="r0"/><sheet name="Sales" sheetId="2" r:id="r1"/></sheets>"#,
        ),
        ("xl/worksheets/sheet1.xml", "worksheet", &first),
        (
            "xl/worksheets/sheet2.xml",
            "worksheet",
            &format!("<sheetData>{}</sheetData>", rows.concat()),
        ),
        (
            "xl/styles.xml",
            "styleSheet",
            r#"<cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="9"/></cellXfs>"#,
        ),
    ];
    office(
        &parts,
        &[("worksheet", 1), ("worksheet", 2), ("styles", 3)]
            .map(|(kind, to)| (parts[0].0, kind, parts[to].0)),
    )
}

#[tokio::test]
async fn every_sheet_is_read_with_each_row_under_its_header() {
    let world = World::start().await;
    let user = world.user().await;
    let expected = "# Cover\nSee Sales.\n\n# Sales\nSales in March\nDay | Share | Total\n\
        Day: 2024-03-01 | Share: 7% | Total: 0.3\nDay: Zanzibar | Share: =B4*2 | Total: 12";
    assert_eq!(read(&user, "sales.xlsx", workbook()).await.trim(), expected);
    assert_eq!(located(&user, "zanzibar").await, json!({"sheet": "Sales", "rows": [1, 5]}));
}

#[tokio::test]
async fn slides_are_read_in_the_order_shown_with_their_notes() {
    let world = World::start().await;
    let shape = |kind: &str, text: &str| {
        format!(
            r#"<p:sp><p:nvSpPr><p:nvPr><p:ph type="{kind}"/></p:nvPr></p:nvSpPr><p:txBody><a:p><a:r><a:t>{text}</a:t></a:r></a:p></p:txBody></p:sp>"#
        )
    };
    let parts = [
        (
            "ppt/presentation.xml",
            "p:presentation",
            r#"<p:sldIdLst><p:sldId id="1" r:id="r1"/><p:sldId id="2" r:id="r0"/></p:sldIdLst>"#,
        ),
        (
            "ppt/slides/slide1.xml",
            "p:sld",
            &format!("<p:grpSp>{}</p:grpSp>{}", shape("body", "Grouped."), shape("title", "Costs")),
        ),
        ("ppt/slides/slide2.xml", "p:sld", &shape("ctrTitle", "Welcome")),
        (
            "ppt/notesSlides/notes.xml",
            "p:notes",
            &(shape("body", "Mention Zanzibar.") + &shape("sldNum", "2")),
        ),
        ("ppt/comments/old.xml", "p:cmLst", "<p:cm><p:text>Too dear.</p:text></p:cm>"),
        (
            "ppt/comments/new.xml",
            "p:cmLst",
            &format!("<p:cm>{}</p:cm>", shape("body", "Say more.")),
        ),
    ];
    let links = [
        (0, "slide", 1),
        (0, "slide", 2),
        (1, "notesSlide", 3),
        (1, "comments", 4),
        (2, "comments", 5),
    ]
    .map(|(from, kind, to)| (parts[from].0, kind, parts[to].0));
    let user = world.user().await;
    assert_eq!(
        read(&user, "deck.pptx", office(&parts, &links)).await.trim(),
        "# Welcome\n\nComment: Say more.\n\n# Costs\n\nGrouped.\n\nSpeaker notes: Mention Zanzibar.\n\nComment: Too dear."
    );
    assert_eq!(located(&user, "zanzibar").await, json!({"slide": 2, "heading": "Costs"}));
}

#[tokio::test]
async fn html_and_json_give_their_content_and_none_of_their_machinery() {
    let world = World::start().await;
    let user = world.user().await;
    let page = "<title>Fees</title><script>track()</script><nav>Home</nav><h1>Fees</h1><p>Per <b>m</b><sup>2</sup> &amp;\n more.<ul><li><p>One</ul>\
        <table><tr><th>Zone<th>Fee<tr><td rowspan=2>North<td>5<tr><td>9</table><footer>Revised in May.</footer>";
    let expected = "# Fees\n\nPer m^2 & more.\n\n- One\n\nZone | Fee\nZone: North | Fee: 5\nZone: North | Fee: 9\n\nRevised in May.";
    assert_eq!(read(&user, "fees.html", page).await.trim(), expected);

    let json = r#"{"z": "caf\u00e9", "orders": [{"id": 12345678901234567890123, "price": 1.10, "tags": ["a", "b"]}]}"#;
    assert_eq!(
        read(&user, "orders.json", json).await,
        "z: café\norders[0] → id: 12345678901234567890123 | price: 1.10 | tags: a, b\n"
    );
    assert_eq!(
        read(&user, "loose.json", "// A comment\n{\"a\": 1,}").await,
        "// A comment\n{\"a\": 1,}"
    );
}

#[tokio::test]
async fn a_table_reads_the_same_however_it_was_saved() {
    let world = World::start().await;
    let user = world.user().await;
    let table = |separator: &str, end: &str| {
        ["Année|Café|Prix", "2024|\"Crème, très sucrée\"|3", "2025|Noisette à emporter|4", ""]
            .join(end)
            .replace('|', separator)
    };
    let utf16: Vec<u8> = format!("\u{feff}{}", table("\t", "\r\n"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let latin: Vec<u8> = table(";", "\r").chars().map(|c| c as u8).collect();
    let saved = [
        table(",", "\n").into(),
        utf16,
        latin,
        format!("\u{feff}sep=|\r\n{}", table("|", "\r\n\r\n")).into(),
        format!("Menu, 2025\n\n{}", table(";", "\n")).into(),
    ];
    for read in futures::future::join_all(saved.map(|bytes| read(&user, "menu.csv", bytes))).await {
        let expected = "Année | Café | Prix\nAnnée: 2024 | Café: Crème, très sucrée | Prix: 3\nAnnée: 2025 | Café: Noisette à emporter | Prix: 4\n";
        assert_eq!(read.trim_start_matches("Menu, 2025\n"), expected);
    }
}

#[tokio::test]
async fn tables_side_by_side_each_keep_their_own_header() {
    let world = World::start().await;
    let user = world.user().await;
    for (left, right) in [(0, 0), (0, 1), (2, 0), (0, 5)] {
        let part = |rows: [&'static str; 4], from: usize, at: usize| {
            at.checked_sub(from).and_then(|at| rows.get(at).copied()).unwrap_or(",")
        };
        let birds = ["Bird,Place", "Heron,Pond", "Wren,Hedge", "Owl,Barn"];
        let fees = ["Day,Fee", "Monday,5", "Friday,7", "Sunday,9"];
        let line = |at| format!("{},,{}\n", part(birds, left, at), part(fees, right, at));
        let read = read(&user, "both.csv", (0..9).map(line).collect::<String>()).await;
        for row in ["Bird: Heron | Place: Pond", "Bird: Owl | Place: Barn", "Day: Monday | Fee: 5"]
        {
            assert_has(&read, row);
        }
    }
}

#[tokio::test]
async fn one_row_of_fifty_thousand_and_a_fact_on_page_237_are_cited_by_location() {
    let world = World::start().await;
    // Keywords find both, and thousands of calls to the double would only slow the test.
    world.doubles.refuse_embeddings(Some(403));
    let user = world.user().await;
    let rows: String = (2..=50_001)
        .map(|row| format!("INV-{}-{:04},{}\n", 2_000 + row / 10_000, row % 10_000, row % 97))
        .collect();
    let page = |page| {
        if page == 237 {
            "The vault code is heron.".to_owned()
        } else {
            format!("Nothing of note about the vault, part {page}.")
        }
    };
    tokio::join!(
        user.upload("invoices.csv", format!("Invoice,Total\n{rows}")),
        user.upload("long.pdf", pdf(&(1..=300).map(page).collect::<Vec<_>>()))
    );
    let search = |query: &str| delegate(json!([{"id": "a", "agent": "rag", "input": query}]));
    world.doubles.script(Who::Orchestrator, [search("INV-2003-7412"), search("the vault code")]);
    world.doubles.script(Who::Rag, [say("Here [1].")]);

    let row = user.ask("That invoice?").await.answer()["sources"][0].clone();
    assert_has(text(&row["passage"]), "Invoice: INV-2003-7412 | Total: 67");
    let place =
        text(&row["passage"]).lines().position(|line| line.contains("INV-2003-7412")).unwrap();
    assert_eq!(row["location"]["rows"][0], 37_412 - place);
    let fact = user.ask("What is the vault code?").await.answer()["sources"][0].clone();
    assert_eq!(
        (&fact["location"], text(&fact["passage"])),
        (&json!({"page": 237}), "The vault code is heron.")
    );
}

#[tokio::test]
async fn a_scanned_page_is_read_by_the_model_or_named_as_unread() {
    let world = World::start().await;
    let user = world.user().await;
    let scanned = |first: &str| pdf(&[first, "", "The last page."].map(str::to_owned));
    world.doubles.script(
        Who::Transcribe,
        [refuse(503, "Busy."), refuse(503, "Busy."), say("Signed in Zanzibar.")],
    );
    assert_eq!(
        read(&user, "scan.pdf", scanned("The first page.")).await.trim(),
        "The first page.\n\nSigned in Zanzibar.\n\nThe last page."
    );
    assert_eq!(located(&user, "zanzibar").await, json!({"page": 2}));
    assert_eq!(
        image::guess_format(&world.doubles.calls(Who::Transcribe)[0].prompt.images()[0]).unwrap(),
        image::ImageFormat::Jpeg
    );

    world.doubles.script(
        Who::Transcribe,
        [refuse(400, "This model doesn't support the image content block.")],
    );
    let partly = user.upload("partly.pdf", scanned("Another page.")).await;
    assert_eq!(partly["status"], "ready");
    assert_has(text(&partly["warning"]), "Page 2 has no text layer and could not be read.");
    assert_has(
        text(&user.upload("only.pdf", pdf(&[String::new(), String::new()])).await["error"]),
        "Pages 1–2 have no text layer",
    );
}

#[tokio::test]
async fn a_file_that_cannot_be_read_fails_with_the_cause_and_harms_no_other() {
    let world = World::start().await;
    let user = world.user().await;
    let word = |body: &str| office(&[("word/document.xml", "w:document", body)], &[]);
    let locked = [
        &b"\xd0\xcf\x11\xe0"[..],
        &"EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    ]
    .concat();
    let whole = pdf(&["One".to_owned(), "Two".to_owned()]);
    let files = [
        ("blank.txt", b" \n".to_vec(), "empty"),
        ("nothing.pdf", Vec::new(), "empty"),
        ("program.bin", b"\x7fELF\x02\x01\0\0\0\xff".to_vec(), "not supported"),
        ("old.doc", b"\xd0\xcf\x11\xe0 and more".to_vec(), "older Office format"),
        ("locked.xlsx", locked, "password"),
        ("cut.pdf", whole[..whole.len() - 400].to_vec(), "corrupt"),
        ("cut.docx", word("<w:p/>")[..100].to_vec(), "corrupt"),
        ("bomb.docx", word(&" ".repeat(70 << 20)), "expands"),
        // Its reader runs out of stack, which only a process of its own can survive.
        (
            "deep.docx",
            word(&format!("{}{}", "<w:sdt>".repeat(400_000), "</w:sdt>".repeat(400_000))),
            "corrupt",
        ),
    ];
    let failures = files.map(async |(name, bytes, cause)| {
        let document = user.upload(name, bytes.clone()).await;
        assert_eq!(document["status"], "failed", "{name}");
        assert_has(text(&document["error"]), cause);
        assert!(
            user.get(&format!("/api/documents/{}/file", text(&document["id"]))).await.bytes
                == bytes
        );
    });
    futures::future::join_all(failures).await;
    assert_eq!(read(&user, "misnamed.txt", whole).await.trim(), "One\n\nTwo");
}
