(** * Step 5: the quantized bounds skip no row that the filter would keep *)

From KNN.floats Require Export Float32 Int16 Int8.

Definition quantizer_error (m : metric) (axes : list nat) : R :=
  match m with
  | Euclidean => INT16_ERROR
  | Manhattan | Chebyshev => float32_error (dim axes)
  | Hamming => 0
  end.

(** The product of two points, from their 16-bit steps or from any 8-bit ones. *)
Inductive HasProduct (axes : list nat) (X Q : point) (size_x size_q : R) : R -> Prop :=
| In16Bits :
    HasSquaredSize axes X size_x -> HasSquaredSize axes Q size_q ->
    HasProduct axes X Q size_x size_q (int16_product axes X Q size_x size_q)
| In8Bits σ a missed_x τ b missed_q :
    HasBytes axes X σ a size_x missed_x -> HasBytes axes Q τ b size_q missed_q ->
    HasProduct axes X Q size_x size_q (int8_product (dot axes a b) σ τ size_x missed_x size_q missed_q).

(** [lowered] is what [score_tile] may give for the centred row [X] and query [Q], and [offset]
    is the query's own. *)
Definition Quantizes (m : metric) (axes : list nat) (X Q : point) (lowered offset : R) : Prop :=
  let c := quantizer_error m axes in
  exists size_x size_q,
  match m with
  | Euclidean =>
      exists product, HasProduct axes X Q size_x size_q product /\
      lowered = fl32 (int16_offset c size_x - fl32 (product + product)) /\
      offset = int16_offset c size_q
  | _ =>
      exists s, Computes Single m axes (singles X) (singles Q) s /\
      HasSize axes X size_x /\ HasSize axes Q size_q /\
      lowered = fl32 (float32_offset c size_x + s) /\ offset = float32_offset c size_q
  end.

(** What scaling the points does to a score. *)
Definition factor (m : metric) (scale : R) : R :=
  match m with Hamming => 1 | _ => scale ^ power m end.

(** From [filters/pending.py]: a row is skipped if its lowered score is above this. *)
Definition limit (c factor bound offset : R) : R :=
  let unit := fl (fl (1 + c) * factor) in
  fl32 (fl (fl (fl (bound * unit) - offset) + QUANTIZED_UNDERFLOW)).

Lemma within_limit c f bound lowered offset s : two (-22) <= c -> two (-1000) <= f -> 0 <= s ->
  (1 - two (-32)) * s <= bound -> Lowers lowered offset (f * s) -> fl32 lowered <= limit c f bound offset.
Proof.
  unfold Lowers, limit. intros Hc Hf Hs Hbound Hlow. apply rnd_le.
  assert (Hunit : (1 + two (-24)) * f <= fl (fl (1 + c) * f)).
  { assert (Hone : 1 + two (-23) <= fl (1 + c)) by (pose proof (rnd_between Double (1 + c)); numerals; lra).
    apply (Rmult_le_compat_r f) in Hone; [| numerals; lra].
    pose proof (rnd_between Double (fl (1 + c) * f)). numerals. lra. }
  set (unit := fl (_ * f)) in *. assert (Hfs : 0 <= f * s) by (apply Rmult_le_pos; numerals; lra).
  assert ((1 - two (-32)) * s * ((1 + two (-24)) * f) <= bound * unit)
    by (apply Rmult_le_compat; numerals; lra).
  destruct (rnd_between Double (bound * unit)) as [Hscaled _]; [numerals; lra |].
  assert (Hpos : 0 <= fl (bound * unit)) by (apply rnd_nonneg; numerals; lra).
  set (w := fl (bound * unit)) in *.
  pose proof (rnd_error Double (w - offset)) as ?%near_bounds.
  pose proof (rnd_error Double (fl (w - offset) + QUANTIZED_UNDERFLOW)) as ?%Rabs_le_inv.
  pose proof (Rabs_triang (fl (w - offset)) QUANTIZED_UNDERFLOW) as Hsum.
  rewrite (Rabs_pos_eq QUANTIZED_UNDERFLOW) in Hsum by apply bpow_ge_0.
  assert (Rabs (w - offset) <= w + Rabs offset) by (clearbody w; clear - Hpos; by_cases).
  pose proof (Rabs_pos offset). clearbody w unit. constants. lra.
Qed.

(** Single precision holds a count exactly, and equal coordinates stay equal on the way there. *)
Lemma hamming_within_limit axes centre scale x q s bound lowered offset :
  Few axes -> Doubles x -> Doubles q -> Computes Double Hamming axes x q s -> s <= bound ->
  Quantizes Hamming axes (centred centre scale x) (centred centre scale q) lowered offset ->
  lowered <= limit 0 1 bound offset.
Proof.
  intros Hdim Hx Hq Hs Hbound (size_x & size_q & t & Ht & _ & _ & -> & ->).
  apply hamming_exact in Ht as ->; [| unfold singles; auto with floats ..].
  assert (Hone : fl 1 = 1) by now apply rnd_exact, (holds_two Double 0).
  unfold limit, float32_offset. cbn [quantizer_error].
  rewrite Ropp_0, !Rmult_0_l, !rnd_0, Rplus_0_l, Rplus_0_r, Rminus_0_r, !Rmult_1_r, !Hone, Rmult_1_r.
  apply rnd_le, Rle_trans with s.
  - rewrite (hamming_exact _ _ _ _ _ Hdim Hx Hq Hs).
    apply (hamming_falls (fun i a => singles (centred centre scale (fun _ => a)) i)).
  - apply folds_holds in Hs. apply rnd_above; [easy |].
    assert (s <= fl (fl bound)) by auto using rnd_above. constants. lra.
Qed.

(** A row whose score in doubles is within the filter's bound is never skipped for its quantized
    score. The centre and the scale may be any. *)
Theorem quantized_bound_sound : forall m axes centre scale x q s bound lowered offset,
  Few axes -> Doubles centre -> two (-500) <= scale -> Placed x -> Placed q ->
  Quantizes m axes (centred centre scale x) (centred centre scale q) lowered offset ->
  Computes Double m axes x q s -> s <= bound ->
  lowered <= limit (quantizer_error m axes) (factor m scale) bound offset.
Proof.
  (* The lowered score is below the true one, and 1 + c covers the error of the score in doubles. *)
  intros * Hdim Hcentre Hscale Hx Hq Hlowered Hs Hbound.
  assert (Dx : Doubles x) by (intros i; apply Hx). assert (Dq : Doubles q) by (intros i; apply Hq).
  destruct (is_hamming m) as [-> | Hm]; [now apply (hamming_within_limit axes centre scale x q s) |].
  assert (Hpos : 0 <= scale) by (numerals; lra). pose proof (dim_nonneg axes) as Hd.
  apply placed_close, close_weaken with (f := two (-32)) in Hs as (Htrue & _ & Hs & _);
    [| easy || (constants; lra) ..].
  pose proof (Rle_trans _ _ _ Hs Hbound) as Hle. clear Hs.
  pose proof (centred_shrinks centre scale x q Hcentre Dx Dq Hpos).
  pose proof (centred_clamped centre scale x). pose proof (centred_clamped centre scale q).
  destruct Hlowered as (size_x & size_q & Hlowered), m; [| | | easy]; cbn [factor power quantizer_error] in *.
  1: { destruct Hlowered as (product & Hproduct & -> & ->).
       eapply within_limit; [constants; lra | clear - Hscale; numerals; nra | exact Htrue | easy |].
       destruct Hproduct; [now apply int16_score_low | now apply (int8_score_low _ (centred centre scale x) (centred centre scale q))]. }
  all: destruct Hlowered as (t & ? & ? & ? & -> & ->); rewrite pow_1;
    eapply within_limit; [constants; lra | numerals; lra | exact Htrue | easy |];
    apply (float32_score_low _ axes scale x q (centred centre scale x) (centred centre scale q)); auto.
Qed.
